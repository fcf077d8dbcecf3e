"""Replies that wait for a person: the page and the API."""

import json
import time
from typing import Any

import regex
from pydantic import StrictBool
from starlette.responses import RedirectResponse, Response

from policies.checks.tools import read_arguments
from policies.loading.documents import Section
from policies.text import strict_json
from proxy.admin.display.render import render
from proxy.admin.forms import Lenient
from proxy.admin.operations import Operations
from proxy.admin.request import AdminRequest
from proxy.http.errors import Failure
from state.db.database import Database
from state.jobs import approvals
from state.jobs.approvals import ApprovalRecord, Ending

# These could hide a part of what is approved, or show it in another order.
_UNSEEN = regex.compile(r"[^\P{C}\n\t]")
_ENDINGS = {
    "approved": "Approved by {by}.",
    "refused": "Refused by {by}. The reply was blocked.",
    "expired": "No one answered in time. The reply was blocked.",
    "withdrawn": "The request ended before anyone answered. The reply was not delivered.",
    "erased": "Its text was erased while it waited. The reply was blocked.",
}


class Answer(Section):
    approve: StrictBool


class PressedButton(Lenient):
    approve: bool


async def listed(ops: Operations, request: AdminRequest) -> Response:
    waiting = await ops.store.report(lambda db: approvals.waiting(db, time.time()))
    return _json({"approvals": waiting})


async def answer(ops: Operations, request: AdminRequest) -> Response:
    is_taken, ending = await _answer(ops, request, request.form(Answer).approve)
    if not is_taken:
        raise Failure(409, "approval_closed", f"It no longer waits. {_told(ending)}")
    return _json({"id": request.name, "outcome": ending.outcome, "by": ending.by})


async def page(ops: Operations, request: AdminRequest) -> Response:
    waiting = await ops.store.report(lambda db: approvals.waiting(db, time.time()))
    return await _render(ops, request, waiting)


async def page_of_one(ops: Operations, request: AdminRequest) -> Response:
    """Where an alert's link leads, and an answer. It tells how a wait ended, if it has."""
    turn_id = _id_in(request)

    def read(db: Database) -> tuple[list[ApprovalRecord], Ending | None]:
        now = time.time()
        if waiting := approvals.waiting(db, now, turn_id):
            return waiting, None
        return [], _ending(db, turn_id)

    waiting, ending = await ops.store.report(read)
    return await _render(ops, request, waiting, turn_id, ending)


async def press(ops: Operations, request: AdminRequest) -> Response:
    """Whoever's answer came first, the next page shows it."""
    await _answer(ops, request, request.form(PressedButton).approve)
    return RedirectResponse(f"/admin/approvals/{request.name}", 303)


async def _answer(ops: Operations, request: AdminRequest, approve: bool) -> tuple[bool, Ending]:
    turn_id = _id_in(request)
    by = request.operator.name
    if await ops.store.write(lambda db: approvals.answer(db, turn_id, approve, by, time.time())):
        return True, Ending("approved" if approve else "refused", by)
    return False, await ops.store.report(lambda db: _ending(db, turn_id))


def _id_in(request: AdminRequest) -> str:
    if not (request.name.isascii() and request.name.isalnum()):
        raise _unknown()
    return request.name


def _ending(db: Database, turn_id: str) -> Ending:
    if not (ending := approvals.how_it_ended(db, turn_id, time.time())):
        raise _unknown()
    return ending


def _unknown() -> Failure:
    return Failure(404, "unknown_approval", "No reply with that ID has waited in the last day.")


def _told(ending: Ending) -> str:
    return _ENDINGS[ending.outcome].format(by=ending.by)


def _json(value: Any) -> Response:
    return Response(strict_json.dumps(value), media_type="application/json")


async def _render(
    ops: Operations,
    request: AdminRequest,
    waiting: list[ApprovalRecord],
    turn_id: str | None = None,
    ending: Ending | None = None,
) -> Response:
    return await render(
        "approvals",
        ops,
        request,
        waiting=waiting,
        most=approvals.MAX_LISTED,
        turn_id=turn_id,
        ending=ending,
        told=ending and _told(ending),
        arguments_of=_arguments,
        visible=_visible,
    )


def _arguments(text: str) -> list[tuple[str, str]]:
    """Each key with its value; none unless every parser would read the text alike."""
    try:
        arguments = read_arguments(text)
    except ValueError:
        return []
    return [
        (key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2))
        for key, value in arguments.items()
    ]


def _visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)
