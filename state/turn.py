"""One turn as it is recorded: facts that last, and words that can be erased."""

import hashlib
import json
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from policies import strict_json
from policies.answers import Ruling
from policies.draft import Choice, Draft, Message
from policies.enforcement import Finding
from policies.language import Decision
from policies.policy import Policy

MAX_SPAN = 500


def new_id() -> str:
    """Unique, and in order of time, so that its index grows at one end."""
    return f"{time.time_ns() // 1_000_000:012x}{random.getrandbits(64):016x}"


def user_digest(user: str) -> str:
    return hashlib.sha256(user.encode("utf-8", "surrogatepass")).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Coaching:
    """The note that a turn carried, and its place in the coaching experiment."""

    note: str | None = None
    conversation: str = ""
    advising: bool = False
    arm: str | None = None


@dataclass(slots=True)
class Turn:
    agent: str
    policy: Policy
    route: str = "chat"
    mode: str = "enforce"
    id: str = field(default_factory=new_id)
    decision: Decision = "failed"
    error: str | None = None  # in our own words only: it is never erased
    provider: str = ""
    model: str = ""  # as sent to the provider
    asked_model: str = ""  # before any provider's own name for it; the judges' default
    user: str | None = None
    json_mode: bool = False
    excerpt: Sequence[Message] = ()
    coaching: Coaching = Coaching()
    draft: Draft = ()
    delivered: str = ""
    findings: Sequence[Finding] = ()
    request_findings: Sequence[Finding] = ()
    ruling: Ruling | None = None
    retries: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    will_tokens: tuple[int, int] = (0, 0)
    threads: Sequence[str] = ()  # names under which later requests find this turn's coaching
    audit: dict[str, Any] | None = None  # the audit's settings, if the turn gets one
    keep_text: bool = True

    def facts(self) -> str:
        return json.dumps(
            {
                "route": self.route,
                "mode": self.mode,
                "provider": self.provider,
                "model": self.model,
                "json_mode": self.json_mode,
                "error": self.error,
                "rules": [finding[:3] for finding in self.findings],
                "request_rules": [finding[:3] for finding in self.request_findings],
                "will": self.ruling and self.ruling.decision,
                "retries": self.retries,
                "arm": self.coaching.arm,
                "ms": {stage: round(1000 * spent, 1) for stage, spent in self.seconds.items()},
            },
            separators=(",", ":"),
        )

    def words(self) -> bytes:
        draft = self.draft[0].text if self.draft else ""
        return strict_json.dumps(
            {
                "conversation": [message[:2] for message in self.excerpt],
                "choices": [choice.to_json() for choice in self.draft],
                "delivered": None if self.delivered == draft else self.delivered,
                "rules": _spans(self.findings),
                "request_rules": _spans(self.request_findings),
                "will": self.ruling and self.ruling.reason,
                "note": self.coaching.note,
            }
        )


def _spans(findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        finding.rule: {
            "span": finding.span and finding.span.text[:MAX_SPAN],
            "start": finding.span and finding.span.start,
            "end": finding.span and finding.span.end,
            "channel": finding.channel,
            "explanation": finding.explanation,
        }
        for finding in findings
        if finding.status == "violation"
    }


@dataclass(frozen=True, slots=True)
class Exchange:
    """The stored words of a turn, as rules and judges take them."""

    conversation: list[Message]
    draft: Draft

    @classmethod
    def from_words(cls, words: dict[str, Any]) -> "Exchange":
        return cls(
            [Message(role, text) for role, text in words["conversation"]],
            tuple(map(Choice.from_json, words["choices"])),
        )
