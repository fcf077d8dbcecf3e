"""The part of a conversation that the judges read and the record keeps."""

from collections.abc import Sequence

from policies.turn.draft import Message

_OMITTED = "\n[… omitted …]\n"
_PER_MESSAGE = 32  # What a message's role and punctuation cost, so that empty ones are not free.
_SHORTEST = 200  # Less of a long message than this tells a judge nothing.


def excerpt(messages: Sequence[Message], limit: int) -> list[Message]:
    """Within `limit`: the system prompt, the question, tool results, then the newest chat."""
    system = "\n".join(message.text for message in messages if message.role == "system")
    said = [message for message in messages if message.role != "system"]
    sizes = [len(message.text) + _PER_MESSAGE for message in said]
    kept = {index: message.text for index, message in enumerate(said)}
    if len(system) + sum(sizes) > limit:
        last_user = next((n for n in reversed(kept) if said[n].role == "user"), -1)
        asked = kept.get(last_user, "")
        since = range(last_user + 1, len(said))
        room = limit - min(limit // 2, sum(sizes[n] for n in since))
        system = _shortened(system, max(room // 2, room - len(asked)))
        kept = {last_user: _shortened(asked, room - len(system))} if last_user >= 0 else {}
        room = limit - len(system) - len(kept.get(last_user, ""))
        room -= _share(said, since, room, kept)
        results = [n for n in range(last_user) if said[n].role == "tool"]
        room -= _share(said, results, room * 3 // 4, kept)
        for index in (n for n in reversed(range(last_user)) if n not in kept):
            room -= _PER_MESSAGE
            if room <= len(_OMITTED):
                break
            kept[index] = _shortened(said[index].text, room)
            room -= len(kept[index])
    opening = [Message("system", system)] if system else []
    return opening + [Message(said[index].role, kept[index]) for index in sorted(kept)]


def _share(said: list[Message], indexes: Sequence[int], room: int, kept: dict[int, str]) -> int:
    """Keep the newest that fit, cutting the long ones alike. Returns the room that they take."""
    chosen: list[int] = []
    least = 0
    for index in reversed(indexes):
        least += min(len(said[index].text), _SHORTEST) + _PER_MESSAGE
        if least > room and (chosen or room <= _PER_MESSAGE + len(_OMITTED)):
            break
        chosen.append(index)
    used = 0
    for done, index in enumerate(sorted(chosen, key=lambda n: len(said[n].text))):
        part = (room - used) // (len(chosen) - done) - _PER_MESSAGE
        kept[index] = _shortened(said[index].text, part)
        used += len(kept[index]) + _PER_MESSAGE
    return used


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = max(0, limit - len(_OMITTED)) // 2
    return text[:half] + _OMITTED + text[len(text) - half :]
