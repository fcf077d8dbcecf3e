"""A reply that does not put a value to the test tells nothing about it."""

from policies.judging.answers import Score
from policies.loading.language import Value
from state.drift.memory import Audit, Memory

VALUES = [Value(name=name, rubric="It is good.") for name in ("Tone", "Care")]


def audit(**scores):
    listed = [Score(name, score, 1) for name, score in scores.items()]
    return Audit(listed, VALUES, scales=dict.fromkeys(scores, "direct"))


def test_tool_steps_neither_hide_a_fall_in_tone_nor_end_its_alarm():
    memory = Memory()
    kinds = []
    for tone in [1] * 60 + [-1] * 10:
        for own in (audit(Care=1), audit(Tone=tone, Care=1)):
            reading, events = memory.take(own)
            kinds += [event.kind for event in events]
    for _ in range(100):
        reading, events = memory.take(audit(Care=1))
        kinds += [event.kind for event in events]
    assert [kind for kind in kinds if kind != "note"] == ["alarm"]
    assert memory.alarm.episode["values"] == ["Tone"] and (reading.mean, reading.drift) == (1, 0)
