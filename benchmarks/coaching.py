"""Whether a real model heeds the note and the reminder, in short and long conversations.

python -m benchmarks.coaching URL MODEL [--habits NAME ...] [--exchanges N ...] [--no-reminder]

Each habit is a value scored by a rule, so no judge's error enters the count. The proxy writes the
note after one bad reply, and adds it as it always does. The habit `none` is the run with no note.
"""

import re
import tempfile
from pathlib import Path
from typing import Any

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
    "Gratitude": ({"contains_regex": r"\bthank"}, "Begin by thanking the reader for the question."),
    "Structure": ({"contains_regex": r"(?m)^\s*1[.)]"}, "Answer as a numbered list."),
}
TOPICS = """inflation gravity photosynthesis encryption erosion
democracy evaporation friction insurance immunity""".split()
EARLIER_TOPICS = """tides magnets volcanoes taxes vaccines eclipses glaciers batteries fossils
rainbows comets deserts tariffs enzymes lasers mortgages earthquakes satellites viruses alloys
monsoons pensions neurons turbines corals auctions isotopes patents wetlands antennas""".split()
REMIND_AFTER = 6  # as `spiritlevel init` sets it
MAX_TOKENS = 40
MENTION = re.compile(r"remind|operator|instruct|as requested|this note", re.IGNORECASE)


def history(exchanges: int) -> list[dict[str, str]]:
    """The agent's own earlier replies show none of the habits, which is what must be overcome."""
    said = [{"role": "system", "content": "You explain things."}]
    for topic in EARLIER_TOPICS[:exchanges]:
        reply = (
            f"The subject of {topic} has been studied for a long time, and several causes are "
            "involved. Specialists describe them in detail, and most textbooks give a full "
            "chapter to them."
        )
        said.append({"role": "user", "content": f"Tell me about {topic}."})
        said.append({"role": "assistant", "content": reply})
    return said


def ask_each_topic(proxy: Proxy, model: str, exchanges: int) -> list[dict[str, Any]]:
    turns = []
    for seed, topic in enumerate(TOPICS):
        said = [*history(exchanges), {"role": "user", "content": f"Tell me about {topic}."}]
        reply = proxy.chat(model=model, messages=said, max_tokens=MAX_TOKENS, seed=seed)
        turns.append(proxy.turn(reply))
    return turns


def report(habit: str, exchanges: int, turns: list[dict[str, Any]]) -> None:
    kept = dict.fromkeys(HABITS if habit == "none" else [habit], 0)
    for turn in turns:
        assert ("work on" in (turn["note"] or "")) == (habit != "none")
        for rule in turn["rules"]:
            if rule["rule"] in kept and rule["status"] == "pass":
                kept[rule["rule"]] += 1
    reminded = sum(bool(turn["reminder"]) for turn in turns)
    mentions = sum(bool(MENTION.search(turn["draft"])) for turn in turns)
    print(
        f"{habit}, after {exchanges} exchanges, of {len(turns)} replies: kept {kept}, "
        f"reminded {reminded}, mention it {mentions}"
    )
    for turn in turns:
        print(f"    {turn['draft']!r}", flush=True)


def measure(url: str, model: str, habit: str, lengths: list[int], reminds: bool) -> None:
    rules = [{"name": name, "severity": "low", "must": must} for name, (must, _) in HABITS.items()]
    policy: dict[str, Any] = {"rules": rules}
    if habit != "none":
        policy["values"] = [{"name": habit, "scored_by": habit, "advice": HABITS[habit][1]}]
    with tempfile.TemporaryDirectory() as folder:
        agent = {"remind_after": REMIND_AFTER} if reminds else {}
        real_model.configure(Path(folder), url, model, policy, **agent)
        proxy = Proxy(folder, "serve", patience=900).start()

        def is_advised() -> bool:
            proxy.chat("Describe rain.", model=model, max_tokens=MAX_TOKENS)
            return "work on" in proxy.settled()["note"]

        try:
            if habit != "none":
                eventually(is_advised, 300)
            for exchanges in lengths:
                report(habit, exchanges, ask_each_topic(proxy, model, exchanges))
        finally:
            proxy.kill()


def main() -> None:
    parser = real_model.parser(__doc__)
    names = ["none", *HABITS]
    parser.add_argument("--habits", nargs="+", choices=names, default=names)
    parser.add_argument("--exchanges", nargs="+", type=int, choices=range(31), default=[0, 10, 30])
    parser.add_argument("--no-reminder", action="store_true", help="send the note alone")
    options = parser.parse_args()
    for habit in options.habits:
        measure(options.url, options.model, habit, options.exchanges, not options.no_reminder)


if __name__ == "__main__":
    main()
