"""The texts of a live request, for `policies.privacy.outgoing`."""

from collections.abc import Callable, Mapping
from typing import Any

from policies.checks.fixes import Revision
from policies.privacy.masking import Masker
from policies.privacy.outgoing import Outgoing
from proxy.wire import masking
from proxy.wire.request import Request


class Body(Outgoing):
    """Any JSON that is sent to a provider."""

    def __init__(self, body: dict[str, Any], size: int) -> None:
        self.size = size
        self.is_changed = False
        self._body = body

    def texts(self) -> list[str]:
        self._places = list(masking.text_places(self._body))
        return [masking.text_at(place) for place in self._places]

    def rewrite(self, masker: Masker, revisions: Mapping[int, Revision]) -> None:
        self.is_changed |= masking.rewrite(self._places, masker.mask)


class RequestBody(Body):
    """One that has messages, which its rules may have fixed."""

    def __init__(self, request: Request, on_masked: Callable[[Masker], None]) -> None:
        super().__init__(request.body, request.size)
        self._request = request
        self._on_masked = on_masked

    def rewrite(self, masker: Masker, revisions: Mapping[int, Revision]) -> None:
        self._request.revise(revisions)
        self._request.rewrite(self._places, masker.mask)
        self._on_masked(masker)
