"""Ask a classifier, in OpenAI's moderations API or in text-embeddings-inference's predict."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import aiohttp

from policies.judging.pieces import pieces_of
from policies.text import strict_json
from proxy.configuration.config import ClassifierSpec
from proxy.providers.upstream import Upstream

PIECE_BYTES = 1000  # Prose of this size is some 250 tokens, and JSON up to 500.
_SMALLEST_PIECE = 250  # No tokenizer makes 512 tokens of this.
_BATCH = 32  # the most that text-embeddings-inference takes by default
_AT_ONCE = 4
_TOO_LONG = (413, 422)
_FLAGGED = None  # stands for the label, where the service's own verdict is wanted

Scores = Mapping[str | None, float]


class ClassifierDown(Exception):
    """No usable answer came. The first line is in our own words; any other is the service's."""


class _TooLong(ClassifierDown):
    pass


class Reading(NamedTuple):
    piece: str
    scores: Scores


class _Api(NamedTuple):
    body: Callable[[Sequence[str]], dict[str, Any]]
    read: Callable[[Any], list[Scores]]


def _predict_body(pieces: Sequence[str]) -> dict[str, Any]:
    # A flat list of two texts would be read as one pair. A text that is cut would go unchecked.
    inputs = pieces[0] if len(pieces) == 1 else [[piece] for piece in pieces]
    return {"inputs": inputs, "truncate": False}


def _read_predict(answer: Any) -> list[Scores]:
    batch = answer if isinstance(answer[0], list) else [answer]
    return [{str(row["label"]): _score(row["score"]) for row in rows} for rows in batch]


def _moderations_body(pieces: Sequence[str]) -> dict[str, Any]:
    return {"input": pieces[0] if len(pieces) == 1 else pieces}


def _read_moderations(answer: Any) -> list[Scores]:
    read: list[Scores] = []
    for result in answer["results"]:
        given = result.get("category_scores") or {}
        scores = {label: _score(score) for label, score in given.items() if score is not None}
        if isinstance(result.get("flagged"), bool):
            scores[_FLAGGED] = float(result["flagged"])
        read.append(scores)
    return read


def _score(given: Any) -> float:
    if not 0 <= given <= 1:
        raise ValueError
    return float(given)


_APIS = {
    "predict": _Api(_predict_body, _read_predict),
    "moderations": _Api(_moderations_body, _read_moderations),
}


class Classifier:
    def __init__(self, upstream: Upstream, name: str, spec: ClassifierSpec) -> None:
        self._upstream = upstream
        self._name = name
        self._spec = spec

    async def read(self, text: str) -> list[Reading]:
        """The scores of each piece of a text. Raises ClassifierDown."""
        try:
            async with asyncio.timeout(self._spec.timeout):
                return await self._in_pieces([text], PIECE_BYTES)
        except TimeoutError:
            raise self._down(f"did not answer within {self._spec.timeout:g} s") from None

    def worst(self, readings: Sequence[Reading], label: str | None) -> tuple[float, str]:
        """The label's highest score, and the piece that has it. Raises ClassifierDown."""
        return max((self._score_of(label, own.scores), own.piece) for own in readings)

    def _score_of(self, label: str | None, scores: Scores) -> float:
        for given, score in scores.items():
            if (given and given.casefold()) == (label and label.casefold()):
                return score
        listed = ", ".join(filter(None, scores))[:500]
        fault = self._down(f"did not give {label or 'flagged'!r}")
        raise ClassifierDown(f"{fault}\nIt gave: {listed or 'no label'}.")

    async def _in_pieces(self, texts: Sequence[str], size: int) -> list[Reading]:
        pieces = list(dict.fromkeys(piece for text in texts for piece in pieces_of(text, size)))
        batches = (pieces[start : start + _BATCH] for start in range(0, len(pieces), _BATCH))
        readings: list[Reading] = []

        async def work() -> None:
            for batch in batches:
                try:
                    readings.extend(await self._post(batch))
                except _TooLong:
                    if size <= _SMALLEST_PIECE:
                        raise
                    readings.extend(await self._in_pieces(batch, size // 2))

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in pieces[: _AT_ONCE * _BATCH : _BATCH]:
                    workers.create_task(work())
        except* ClassifierDown as faults:
            raise faults.exceptions[0] from None
        return readings

    async def _post(self, pieces: Sequence[str]) -> list[Reading]:
        spec = self._spec
        api = _APIS[spec.api]
        body = strict_json.dumps(api.body(pieces))
        try:
            status, answer = await self._upstream.post(spec.url, body, spec.timeout, spec.api_key)
        except aiohttp.ClientError:
            raise self._down("cannot be reached") from None
        if status != 200:
            kind = _TooLong if status in _TOO_LONG else ClassifierDown
            raise kind(str(self._down(f"answered with status {status}")))
        try:
            scores = api.read(strict_json.loads(answer))
            return [Reading(*pair) for pair in zip(pieces, scores, strict=True)]
        except (ValueError, TypeError, LookupError, AttributeError):
            raise self._down(f"answered in a form that is not that of {spec.api}") from None

    def _down(self, what: str) -> ClassifierDown:
        return ClassifierDown(f"The classifier {self._name} {what}.")
