"""How a turn ends: what each kind of fault means, and the turn's line in the log."""

import asyncio
import logging
import traceback

from policies.patterns import PatternTimeout
from proxy.errors import Failure
from state.database import StoreError
from state.turn import Turn

log = logging.getLogger(__name__)


def as_failure(error: BaseException) -> Failure:
    """Whatever goes wrong, the gate closes."""
    match error:
        case Failure():
            return error
        case PatternTimeout():
            return Failure(500, "pattern_timeout", "A pattern in the policy ran for over 1 s.")
        case StoreError():
            return Failure(503, "store_unavailable", f"The record is not available: {error}", 1)
        case asyncio.CancelledError():
            return Failure(503, "shutting_down", "The proxy stopped before the turn was complete.")
    # The exception's own message could quote a user.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Failure(500, "internal_error", "The proxy failed; its log has the details.")


def fail(turn: Turn, error: BaseException) -> Failure:
    failure = as_failure(error)
    turn.decision, turn.delivered = "failed", ""
    turn.error = f"{failure} ({error})" if isinstance(error, PatternTimeout) else str(failure)
    return failure


def log_turn(turn: Turn) -> None:
    broken = [f.rule for f in (*turn.request_findings, *turn.findings) if f.status == "violation"]
    details = [
        f"turn={turn.id} agent={turn.agent} decision={turn.decision}",
        f"ms={1000 * turn.seconds.get('total', 0):.0f}",
        "mode=shadow" if turn.mode == "shadow" else "",
        f"rules={','.join(broken)}" if broken else "",
        f"will={turn.ruling.decision}" if turn.ruling else "",
        f'error="{turn.error}"' if turn.error else "",
    ]
    log.info(" ".join(filter(None, details)))
