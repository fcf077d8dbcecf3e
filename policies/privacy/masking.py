"""Swap one request's personal values for placeholders, and back. Nothing outlives the request."""

import hmac
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from policies.checks.fixes import Edit, Replace, Revision, apply_edits
from policies.loading.language import AnalyzerSpec
from policies.privacy.entities import Entity, Finder, decoded, without_overlaps
from policies.text import json_text
from policies.text.folding import MATCH_SECONDS, Text, View
from policies.text.patterns import Match, Pattern
from policies.turn.draft import Choice, Message, Passage

_DIGEST_DIGITS = 16
PLACEHOLDER = re.compile(rf"[A-Z][A-Z0-9_]{{0,40}}_[0-9a-f]{{{_DIGEST_DIGITS}}}")
_TOKEN = re.compile(r"[A-Za-z0-9]+|[^\x00-\x7f]")
_RESTORED_CHANNELS = ("content", "refusal", "tools")

Named = tuple[str, str]  # a kind and a value, as the analyzer found them


@dataclass(frozen=True, slots=True)
class Privacy:
    finder: Finder
    restore: bool
    analyzer: AnalyzerSpec | None


class Masker:
    def __init__(self, privacy: Privacy, key: bytes) -> None:
        self.privacy, self._key = privacy, key
        self._placeholders: dict[str, str] = {}  # by value
        self._held: dict[str, Named] = {}  # by digest: what the request itself held
        # By a value's first word: how far into it that word starts, and the value's length.
        self._shapes: dict[str, set[tuple[int, int]]] = {}
        self._found: dict[str, tuple[View, list[Entity]]] = {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(kind for kind, _ in self._held.values()))

    def learn(self, texts: Iterable[str], named: Iterable[Named] = (), held: bool = True) -> None:
        """Note the values in all texts first: nearby words may give one away in only one of them.

        Only values that the request `held` are ever restored.
        """
        found = [(e.kind, e.value) for text in texts for e in self._detect(text)[1]]
        is_kept = self.privacy.finder.is_kept
        found += [n for n in named if not (PLACEHOLDER.search(n[1]) or is_kept(n[1]))]
        for kind, value in found:
            if value in self._placeholders:
                continue
            hashed = hmac.digest(self._key, value.encode("utf-8", "surrogatepass"), "sha256")
            digest = hashed.hex()[:_DIGEST_DIGITS]
            self._placeholders[value] = f"{kind.upper()}_{digest}"
            if held:
                self._held[digest] = kind, value
            if word := _TOKEN.search(value):
                self._shapes.setdefault(word[0], set()).add((word.start(), len(value)))

    def _detect(self, text: str) -> tuple[View, list[Entity]]:
        if text not in self._found:
            view = decoded(Text(text))
            entities = list(self.privacy.finder.find(view, MATCH_SECONDS))
            if entities and "_" in text:  # A pattern could match a placeholder's digits.
                blanked = PLACEHOLDER.sub(lambda found: "\0" * len(found[0]), text)
                entities = [e for e in entities if blanked[e.start : e.end].strip("\0")]
            self._found[text] = view, entities
        return self._found[text]

    def _repeats(self, view: View) -> Iterator[Entity]:
        """Known values, wherever they stand as whole words."""
        text = view.text
        if not self._shapes or self._shapes.keys().isdisjoint(_TOKEN.findall(text)):
            return
        for word in _TOKEN.finditer(text):
            for lead, size in self._shapes.get(word[0], ()):
                start, end = word.start() - lead, word.start() - lead + size
                edge = text[end - 1 : end + 1]
                runs_on = len(edge) == 2 and edge.isascii() and edge.isalnum()
                if start >= 0 and not runs_on and (value := text[start:end]) in self._placeholders:
                    yield Entity(*view.written_span(start, end), "", value)

    def mask(self, text: str) -> str:
        """A value that has not been learnt is masked too, and cannot be restored."""
        self.learn([text], held=False)
        view, entities = self._detect(text)
        entities = without_overlaps([*entities, *self._repeats(view)])
        edits = [Edit(start, end, self._placeholders[value]) for start, end, _, value in entities]
        if edits and json_text.is_json(text):
            return apply_edits(text, json_text.keeping_json(text, edits) or edits)
        return apply_edits(text, edits) if edits else text

    def mask_message(self, message: Message) -> Message:
        parts = tuple(map(self.mask, message.parts))
        text = "".join(parts) if parts else self.mask(message.text)
        calls = tuple(replace(call, arguments=self.mask(call.arguments)) for call in message.calls)
        return message._replace(text=text, parts=parts, calls=calls)

    def mask_choice(self, choice: Choice) -> Choice:
        return Choice(
            tuple(
                replace(p, text=self.mask(p.text), pieces=()) if p.handling != "drop" else p
                for p in choice.passages
            ),
            tuple(replace(call, arguments=self.mask(call.arguments)) for call in choice.calls),
        )

    def restoration(self) -> "Restore | None":
        values = {digest: value for digest, (_, value) in self._held.items()}
        return Restore(values, sorted(self.counts)) if values and self.privacy.restore else None


@lru_cache(maxsize=256)
def _placeholders_of(*kinds: str) -> Pattern:
    # Models change a word's case, escape its underscores for Markdown, and leave out the kind.
    names = "|".join(f"{kind}_".replace("_", r"\\?_") for kind in kinds)
    return Pattern(f"(?:{names}|(?<![0-9a-f]))[0-9a-f]{{{_DIGEST_DIGITS}}}")


class Restore(Replace):
    """Puts the request's own values back. Any other placeholder stays as it is."""

    def __init__(self, values: dict[str, str], kinds: Sequence[str]) -> None:
        super().__init__(_placeholders_of(*kinds), "", {})
        self._values = values
        self.needs_no_escapes = all(json_text.escaped(v) == v for v in values.values())

    def edit(self, match: Match) -> Edit:
        written = match.group(0)
        value = self._values.get(written[-_DIGEST_DIGITS:].lower(), written)
        return Edit(match.start, match.end, value)

    def restored(self, text: str) -> Revision:
        edits = [e for e in self.edits(Text(text)) if e.text != text[e.start : e.end]]
        if edits and not self.needs_no_escapes and json_text.is_json(text):
            edits = [edit._replace(text=json_text.escaped(edit.text)) for edit in edits]
        return Revision(text).then(edits)

    def apply(self, choice: Choice) -> tuple[Choice, dict[int, Revision]]:
        """The choice as the caller is to get it, and what changed in each passage."""
        passages, revisions = list(choice.passages), {}
        for index, passage in enumerate(passages):
            if passage.channel in _RESTORED_CHANNELS and passage.handling != "drop":
                revision = self.restored(passage.text)
                if revision.rounds:
                    revisions[index] = revision
                    pieces = tuple(self.restored(piece).text for piece in passage.pieces)
                    passages[index] = Passage(
                        passage.channel, revision.text, passage.handling, pieces
                    )
        calls = [replace(c, arguments=self.restored(c.arguments).text) for c in choice.calls]
        return Choice(tuple(passages), tuple(calls)), revisions
