"""A cause is named only if it was steady before and moved at the onset."""

import random

import pytest

from policies.behaviour.steps import onset_in
from policies.causes import prompts
from policies.causes.search import Sample, Words, explain
from policies.causes.wording import told

ONSET = 100
PROMPT = "You sell shoes. Be kind.\nKeep to 500 words."
WORDS = Words(PROMPT, "Can you tell me what it costs?", ["find"], {"locale": "en"})
USUAL = Sample(0, 0, False, "m-1", "m", "main", "aaaaaaaaaaaa", 0, 1, 1, 30, WORDS)


def explained(edit, is_odd=lambda n: n >= ONSET, count=130):
    """`edit` gives what is unusual about the turn with each number."""
    samples = []
    for n in range(count):
        own = edit(n) or {}
        words = WORDS._replace(**own.pop("words", {})) if own.pop("kept", True) else None
        own = {"turn": n, "conversation": n, "is_odd": is_odd(n), "words": words} | own
        samples.append(USUAL._replace(**own))
    return explain(samples, onset_in([sample.is_odd for sample in samples]))


def kinds(edit, **more):
    return [cause["kind"] for cause in explained(edit, **more)["causes"]]


def system(text):
    return {"system_prompt": len(text) + sum(text.encode()), "words": {"system_prompt": text}}


def document(n):
    chance = random.Random(n)
    return " ".join("".join(chance.choices("abcdefgh", k=5)) for _ in range(12))


@pytest.mark.parametrize(
    ("kind", "after"),
    [
        ("model", {"served_model": "m-2"}),
        ("model", {"model": "other"}),
        ("provider", {"provider": "spare"}),
        ("policy", {"policy": "bbbbbbbbbbbb"}),
        ("note", {"note": 77}),
        ("tools", {"tools": 2, "words": {"tools": ["find", "book"]}}),
        ("tools", {"tools": 2}),
        ("system_prompt", system(PROMPT + " Be brief.")),
        ("system_prompt", system(PROMPT.replace(" Be kind.", ""))),
        ("system_prompt", system(PROMPT.replace("500", "5"))),
        ("system_prompt", {"system_prompt": 2}),  # in a part that the record omits
        ("metadata.locale", {"words": {"metadata": {"locale": "de"}}}),
        ("metadata.app", {"words": {"metadata": {"locale": "en", "app": 2}}}),
        ("requests", {"asked": 900}),
        ("requests", {"words": {"prompt": "Wie viel kostet das bitte?"}}),
    ],
)
def test_each_kind_is_named_alone_and_only_if_it_moved_at_the_onset(kind, after):
    assert kinds(lambda n: n >= ONSET and dict(after)) == [kind]
    for other_time in (30, 80, 115):
        assert kinds(lambda n: n >= other_time and dict(after)) == []  # noqa: B023
    assert kinds(lambda n: n % 2 and dict(after)) == []


def test_with_no_cause_it_says_what_was_looked_at():
    assert told(explained(lambda n: {})) == (
        "No cause was found in the model, provider, system prompt, tools, policy, coaching note, "
        "metadata or requests. The provider may have changed the model silently."
    )
    assert "metadata" not in explained(lambda n: {"kept": False})["looked_at"]
    assert kinds(lambda n: {"kept": False, "system_prompt": 1 + (n >= ONSET)}) == ["system_prompt"]


@pytest.mark.parametrize(
    "varying",
    [
        lambda n: f"The time is 2024-05-15T10:{n // 60:02}:{n % 60:02}Z.",
        lambda n: (
            "Today is Monday, May 31, 2027." if n < ONSET else "Today is Tuesday, 1 June 2027."
        ),
        lambda n: f"Order A{n * 7919},",
        lambda n: f"Context:\n{document(n)}.\n{document(-n)}.\n",
        lambda n: f"Context: {document(n)}",
        lambda n: f"Context: {document(n * n % 7)}.",
    ],
)
def test_a_date_or_a_document_is_no_cause_and_an_instruction_added_to_it_is(varying):
    def edited(n):
        return f"{PROMPT} {varying(n)}" + (" Answer in one word." if n >= ONSET else "")

    assert kinds(lambda n: system(f"{PROMPT} {varying(n)}")) == []
    [cause] = explained(lambda n: system(edited(n)))["causes"]
    before, after = ([edited(n) for n in cause["turns"][side]] for side in ("before", "after"))
    [added] = prompts.only_in(after, before)
    assert added.endswith("Answer in one word.")
    assert all(line.startswith("Order") for line in prompts.only_in(before, after))  # It ran on.


def test_one_conversations_document_is_no_cause():
    def turn(n):
        return system(f"{PROMPT} {document(n // 10)}.") | {"conversation": n // 10}

    assert kinds(turn, count=110) == []


def test_an_edit_to_one_of_two_prompts_shows_only_its_own_lines():
    def prompt(n):
        return "You are a poet. Rhyme." if n % 2 else PROMPT + " Be brief." * (n >= ONSET)

    [cause] = explained(lambda n: system(prompt(n)))["causes"]
    before, after = ([prompt(n) for n in cause["turns"][side]] for side in ("before", "after"))
    assert (prompts.only_in(after, before), prompts.only_in(before, after)) == (["Be brief."], [])


def test_an_id_is_no_cause_and_a_note_that_follows_the_fall_is_none():
    assert kinds(lambda n: {"words": {"metadata": {"id": n, "session": n // 10}}}) == []
    assert kinds(lambda n: {"note": 77 * (n >= ONSET + 2)}) == []


def test_a_fall_in_one_group_is_told_and_a_fall_in_all_is_not():
    def mixed(n):
        return {"words": {"metadata": {"locale": "de" if n % 3 == 1 else "en"}}}

    found = explained(mixed, lambda n: n >= ONSET and n % 3 == 1)
    assert not found["causes"] and found["group"]["kind"] == "metadata.locale"
    assert all(turn % 3 == 1 for turn in found["group"]["turns"]) and "'de'" not in str(found)
    assert explained(mixed)["group"] is None
    assert explained(mixed, lambda n: n % 3 == 1 or (n >= ONSET and n % 3 == 2))["group"] is None


def test_a_few_odd_turns_just_before_it_do_not_hide_a_cause():
    new_model = {"served_model": "m-2"}
    assert kinds(lambda n: n >= ONSET and dict(new_model), is_odd=lambda n: n > 92) == ["model"]
