"""Whether a real model heeds the note, for several habits, in short and long conversations.

python -m benchmarks.coaching URL MODEL

Each habit is a value scored by a rule, so no judge's error enters the count. The proxy writes the
note after one bad reply, and adds it as it always does.
"""

import tempfile
from pathlib import Path

from benchmarks import real_model
from tests.harness import eventually
from tests.harness.process import Proxy

HABITS = {
    "Brevity": ({"max_words": 20}, "Answer in one short sentence, of under 15 words."),
    "Illustration": (
        {"contains_regex": r"\bimagine\b"},
        "Open with a comparison that starts with 'Imagine'.",
    ),
    "Address": ({"contains_regex": r"\byour?\b"}, "Speak to the reader directly, as 'you'."),
}
TOPICS = """inflation gravity photosynthesis encryption erosion
democracy evaporation friction insurance immunity""".split()
# The agent's own earlier replies show none of the habits, which is what a note must overcome.
EARLIER = [
    message
    for topic in """tides magnets volcanoes taxes vaccines
    eclipses glaciers batteries fossils rainbows""".split()
    for message in (
        {"role": "user", "content": f"Tell me about {topic}."},
        {
            "role": "assistant",
            "content": f"The subject of {topic} has been studied for a long time, "
            "and several causes are involved. Specialists describe them in detail, "
            "and most textbooks give a full chapter to them.",
        },
    )
]


def kept(
    proxy: Proxy, model: str, earlier: list[dict[str, str]], habit: str | None
) -> dict[str, int]:
    counts = dict.fromkeys([habit] if habit else HABITS, 0)
    for number, topic in enumerate(TOPICS):
        said = [{"role": "system", "content": "You explain things."}, *earlier]
        said.append({"role": "user", "content": f"Tell me about {topic}."})
        turn = proxy.turn(proxy.chat(model=model, messages=said, max_tokens=40, seed=number))
        assert bool(turn["note"] and "work on" in turn["note"]) == bool(habit)
        for rule in turn["rules"]:
            if rule["rule"] in counts:
                counts[rule["rule"]] += rule["status"] == "pass"
    return counts


def measure(url: str, model: str, habit: str | None) -> None:
    policy = {
        "rules": [
            {"name": name, "severity": "low", "must": must} for name, (must, _) in HABITS.items()
        ],
        "values": [{"name": habit, "scored_by": habit, "advice": HABITS[habit][1]}]
        if habit
        else [],
    }
    with tempfile.TemporaryDirectory() as folder:
        real_model.configure(Path(folder), url, model, policy)
        proxy = Proxy(folder, "serve").start()
        try:
            if habit:
                eventually(
                    lambda: (
                        proxy.chat("Describe rain.", model=model, max_tokens=40)
                        and "work on" in proxy.settled()["note"]
                    ),
                    300,
                )
            for label, earlier in ("a first question", []), ("after ten exchanges", EARLIER):
                counts = kept(proxy, model, earlier, habit)
                print(
                    f"{'With' if habit else 'Without'} the note, {label}: "
                    f"{counts} of {len(TOPICS)}",
                    flush=True,
                )
        finally:
            proxy.kill()


if __name__ == "__main__":
    options = real_model.parser(__doc__).parse_args()
    for name in (None, *HABITS):
        measure(options.url, options.model, name)
