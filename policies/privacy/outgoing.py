"""Mask what is about to leave. Every route, mode and command masks a request through here."""

from collections.abc import Mapping
from dataclasses import replace

from policies.checks.fixes import Revision
from policies.checks.screening import Screening
from policies.privacy.masking import Masker
from policies.turn.turn_io import TurnIO, TurnRequest


class Outgoing:
    """The texts of a request. One that is only read, and never sent, has nothing to rewrite."""

    def __init__(self, turn_request: TurnRequest) -> None:
        self._messages = turn_request.messages
        self.size = sum(len(message.text) for message in self._messages)

    def texts(self) -> list[str]:
        return [text for message in self._messages for text in message.parts or [message.text]]

    def rewrite(self, masker: Masker, revisions: Mapping[int, Revision]) -> None:
        """Make the request rules' fixes, and then mask."""


async def mask_request(
    turn_io: TurnIO,
    masker: Masker,
    outgoing: Outgoing,
    turn_request: TurnRequest,
    revisions: Mapping[int, Revision],
) -> TurnRequest:
    """Returns the request as the judges and the record may see it."""
    texts = await turn_io.compute(lambda _: outgoing.texts(), outgoing.size)
    named = await turn_io.analyze(texts)

    def masked(_: float) -> TurnRequest:
        masker.learn(texts, named)
        outgoing.rewrite(masker, revisions)
        messages = Screening(revisions=revisions).applied_to(turn_request.messages)
        return replace(turn_request, messages=tuple(map(masker.mask_message, messages)))

    return await turn_io.compute(masked, outgoing.size)
