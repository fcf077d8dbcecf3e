"""One admin request: its path, query and body, read into checked values."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request

from policies import strict_json
from policies.enforcement import DECISIONS
from proxy.errors import bad_request
from state.history import PAGE, Filter

RANGES = {
    "latest": None,
    "1h": 3600,
    "24h": 86400,
    "7d": 7 * 86400,
    "30d": 30 * 86400,
    "all": 2**40,
}


@dataclass(frozen=True, slots=True)
class Asking:
    request: Request
    body: bytes

    @property
    def name(self) -> str:
        """The agent's name or the turn's ID in the path."""
        return str(self.request.path_params["name"])

    def query(self, key: str) -> str:
        value = self.request.query_params.get(key, "").strip()
        if not value.isprintable():
            raise bad_request(f"`{key}` holds a control character")
        return value

    def fields(self) -> dict[str, str]:
        """A JSON object of texts, or a form."""
        try:
            if not self.body.lstrip().startswith(b"{"):
                pairs = parse_qsl(self.body.decode(), max_num_fields=20)
                return {key: value.replace("\r\n", "\n") for key, value in pairs}
            found: dict[str, Any] = strict_json.loads(self.body)
        except ValueError:
            raise bad_request("the body is neither a JSON object nor a form") from None
        if wrong := [key for key, value in found.items() if not isinstance(value, str | None)]:
            raise bad_request(f"`{wrong[0][:40]}` must be text")
        return {key: value for key, value in found.items() if value}

    @property
    def range(self) -> str:
        if (name := self.query("range") or "latest") not in RANGES:
            raise bad_request(f"`range` must be one of {', '.join(RANGES)}")
        return name

    @property
    def since(self) -> float | None:
        """Where the range begins. None stands for the latest audits, whenever they were."""
        length = RANGES[self.range]
        return length and max(0.0, time.time() - length)

    def filter(
        self, decisions: tuple[str, ...] = DECISIONS, reviewed: bool | None = None
    ) -> Filter:
        if (decision := self.query("decision")) and decision not in decisions:
            raise bad_request(f"`decision` must be one of {', '.join(decisions)}")
        return Filter(
            agent=self.query("agent") or None,
            decisions=[decision] if decision else decisions,
            rule=self.query("rule") or None,
            since=self._moment("since"),
            until=self._moment("until"),
            before=self._number("before", 2**62),
            reviewed=reviewed,
            limit=self._number("limit", 200) or PAGE,
        )

    def _moment(self, key: str) -> float | None:
        if not (text := self.query(key)):
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise bad_request(f"`{key}` must be a time such as 2026-01-31T09:00Z") from None
        return max(1.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())

    def _number(self, key: str, most: int) -> int | None:
        text = self.query(key)
        if text and not (text.isdecimal() and len(text) < 20 and 0 < int(text) <= most):
            raise bad_request(f"`{key}` must be a whole number from 1 to {most}")
        return int(text) if text else None
