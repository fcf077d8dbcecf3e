"""OpenTelemetry spans, by the GenAI conventions. No span holds a user's or a model's words.

Loaded only when the standard variables name a collector.
"""

import asyncio
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from policies.judging.answers import Score
from state.record.turn import Turn, TurnDetails

_W3C = TraceContextTextMapPropagator()
_FLUSH_SECONDS = 2


def _headers_of(span: trace.Span) -> dict[str, str]:
    headers: dict[str, str] = {}
    _W3C.inject(headers, trace.set_span_in_context(span))
    return headers


class Tracing:
    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes.get(SERVICE_NAME)).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "spiritlevel"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        # It exports from a thread of its own, and drops spans when its queue is full.
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("spiritlevel")

    def turn(self, details: TurnDetails, headers: Mapping[str, str]) -> "TurnTrace":
        return TurnTrace(self._tracer, details, headers)

    def audit(
        self, agent: str, turn: str, began: int, scores: Sequence[Score], status: str
    ) -> None:
        """`turn` is the traceparent of the turn's span."""
        linked = trace.get_current_span(_W3C.extract({"traceparent": turn})).get_span_context()
        if not linked.trace_flags.sampled:
            return
        attributes = {"spiritlevel.agent": agent, "spiritlevel.audit.status": status}
        span = self._tracer.start_span(
            "audit", links=[trace.Link(linked)], attributes=attributes, start_time=began
        )
        for score in scores:
            named = {"gen_ai.evaluation.name": score.value}
            span.add_event(
                "gen_ai.evaluation.result", {**named, "gen_ai.evaluation.score.value": score.score}
            )
        span.end()

    async def close(self) -> None:
        flush = threading.Thread(target=self._provider.shutdown, daemon=True)
        flush.start()
        await asyncio.to_thread(flush.join, _FLUSH_SECONDS)


class TurnTrace:
    def __init__(
        self, tracer: trace.Tracer, details: TurnDetails, headers: Mapping[str, str]
    ) -> None:
        self._tracer, self._details = tracer, details
        self._span = self._stage = tracer.start_span(
            f"turn {details.agent}", _W3C.extract(headers), trace.SpanKind.SERVER
        )
        details.span = _headers_of(self._span).get("traceparent")

    def headers(self) -> dict[str, str]:
        """They put the provider's own spans under the stage that calls it."""
        return _headers_of(self._stage)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        details, is_call = self._details, name in ("provider", "will")
        kind = trace.SpanKind.CLIENT if is_call else trace.SpanKind.INTERNAL
        span = self._stage = self._tracer.start_span(
            name, trace.set_span_in_context(self._span), kind
        )
        before = details.usage if name == "provider" else details.will_tokens
        try:
            yield
        except BaseException as error:  # The SDK would record its message, which can quote a user.
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", getattr(error, "code", type(error).__name__))
            raise
        finally:
            if is_call:
                after = details.usage if name == "provider" else details.will_tokens
                span.set_attribute("gen_ai.usage.input_tokens", after[0] - before[0])
                span.set_attribute("gen_ai.usage.output_tokens", after[1] - before[1])
            if name == "provider":
                model = details.model or details.asked_model
                span.update_name(f"chat {model}")
                span.set_attributes(
                    {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
                )
                span.set_attributes(
                    {"gen_ai.provider.name": details.provider, **self._conversation()}
                )
            span.end()

    def _conversation(self) -> dict[str, str]:
        name = self._details.origin.conversation
        return {"gen_ai.conversation.id": name} if name else {}

    def end(self, turn: Turn) -> None:
        broken = sorted({f.rule for f in turn.all_findings if f.status == "violation"})
        self._span.set_attributes(
            {
                "spiritlevel.turn": turn.id,
                "spiritlevel.agent": turn.agent,
                "spiritlevel.decision": turn.decision,
                "spiritlevel.mode": turn.mode,
                "spiritlevel.policy.version": turn.policy.version,
                "spiritlevel.rules.broken": broken,
                "spiritlevel.will": turn.ruling.decision if turn.ruling else "not asked",
                **self._conversation(),
            }
        )
        if turn.decision == "failed":
            self._span.set_status(trace.StatusCode.ERROR)
        self._span.end()
