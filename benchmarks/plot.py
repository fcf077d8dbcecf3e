"""Draw one simulated run for docs/drift.md."""

from collections.abc import Sequence
from typing import Any

LEFT, WIDTH, HEIGHT = 50, 680, 120


def plot_run(steps: Sequence[tuple[Any, float | None, bool]], fall: int, rise: int) -> str:
    def x(turn: int) -> float:
        return round(LEFT + WIDTH * turn / len(steps), 1)

    raised = [turn for turn, step in enumerate(steps) if step[2]]
    parts = ['<rect width="760" height="372" fill="#fff"/>']
    for top, column, title in (30, 0, "Level, averaged over the values"), (200, 1, "Cosine drift"):
        parts.append(f'<text x="{LEFT}" y="{top - 12}" font-weight="600">{title}</text>')
        parts.append(
            f'<rect x="{x(raised[0])}" y="{top}" width="{x(raised[-1]) - x(raised[0]):.1f}" '
            f'height="{HEIGHT}" fill="#fde3e0"/>'
        )
        for tick in (0, 0.5, 1):
            y = top + HEIGHT * (1 - tick)
            parts.append(f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#ddd"/>')
            parts.append(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{tick}</text>')
        points = [
            f"{x(turn)},{top + HEIGHT * (1 - min(1, step[column] or 0)):.1f}"
            for turn, step in enumerate(steps)
        ]
        parts.append(f'<polyline points="{" ".join(points)}" fill="none" stroke="#1f5fae"/>')
        parts += [
            f'<path d="M{x(turn)} {top}v{HEIGHT}" stroke="#444" stroke-dasharray="3"/>'
            for turn in (fall, rise)
        ]
    labels = [(x(turn), 338, str(turn)) for turn in range(0, len(steps) + 1, 100)]
    labels += [(x(fall), 166, "all scores fall by 0.3"), (x(rise), 166, "they return")]
    labels += [(x((raised[0] + raised[-1]) // 2) - 12, 46, "alarm raised")]
    labels += [(LEFT + WIDTH / 2, 360, "Turn (simulated)")]
    parts += [
        f'<text x="{at}" y="{y}" text-anchor="middle">{text}</text>' for at, y, text in labels
    ]
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 372" '
    head += 'font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])
