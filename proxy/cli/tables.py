"""Reports for a terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_SHOWN_TURNS = 50


def terminal() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def plain(text: object, limit: int = 200) -> str:
    """Someone else's text on one line, with nothing in it that a terminal would obey."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)[:limit])
    return shown + "…" * (len(str(text)) > limit)


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def print_report(report: Mapping[str, Any]) -> None:
    out = terminal()
    rows: list[tuple[object, ...]]
    out.print(f"{report['cases']} cases: {_counts(report['decisions'])}", style="bold")
    for section, heading in (("rules", "Rule"), ("request_rules", "Request rule")):
        if rules := sorted(report[section].items(), key=lambda item: -item[1]["violation"]):
            rows = [
                (n, _share(r["rate"]), r["violation"], r["pass"], r["not_applicable"])
                for n, r in rules
            ]
            out.print(_table([heading, "Rate", "Violation", "Pass", "Not applicable"], rows))
        for name, rule in rules:
            for example in rule["examples"]:
                _print_example(out, name, example)
    if expect := report.get("expect"):
        out.print(
            f"\n{expect['agreed']} of {expect['cases']} decisions were as expected.", style="bold"
        )
        scored = {"any but allowed": expect, **expect["by_decision"]}.items()
        rows = [
            (name, _share(found["precision"]), _share(found["recall"])) for name, found in scored
        ]
        out.print(_table(["Decision", "Precision", "Recall"], rows))
        for miss in expect["mismatches"]:
            out.print("line {line}: expected {expect}, decided {decision}".format(**miss))
    if "will" in report:
        out.print(f"\nWill: {_counts(report['will'])}")
    if values := report.get("values"):
        rows = [(name, f"{value['mean']:.2f}", value["scored"]) for name, value in values.items()]
        out.print(_table(["Value", "Mean score", "Scored"], rows))
    if report["faults"]["count"]:
        out.print(f"\nChecks that failed: {report['faults']['count']}", style="bold red")
        for fault in report["faults"]["examples"]:
            out.print(f"line {fault['line']}: {plain(fault['message'])}")


def _print_example(out: Console, rule: str, example: Mapping[str, Any]) -> None:
    out.print(
        f"{plain(rule)}, line {example['line']}: {plain(example['span'] or example['text'], 80)}"
    )
    for change in example["diff"][:4]:
        if change["op"] != "add":
            out.print(f"    - {plain(change.get('before', change['text']))}", style="red")
        if change["op"] != "remove" and change["text"]:
            out.print(f"    + {plain(change['text'])}", style="green")


def print_replay(report: Mapping[str, Any]) -> None:
    out, changed = terminal(), report["changed"]
    out.print(
        f"{len(changed)} of {report['turns']} turns would be decided differently.", style="bold"
    )
    if any(report["skipped"].values()):
        out.print(f"Not replayed: {_counts(report['skipped'])}.")
    for (was, now), count in Counter((turn["was"], turn["now"]) for turn in changed).most_common():
        out.print(f"  {count} {was} → {now}")
    if changed:
        rows = [
            (t["id"], t["was"], t["now"], ", ".join(t["rules"])) for t in changed[-_SHOWN_TURNS:]
        ]
        out.print(_table(["Turn", "Was", "Now", "Rules broken"], rows))
    if len(changed) > _SHOWN_TURNS:
        out.print(f"These are the newest {_SHOWN_TURNS}. --json lists all.")
