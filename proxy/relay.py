"""The bytes of one turn: from the provider in, and out to the caller."""

from collections.abc import Sequence

from policies.draft import Passage
from policies.enforcement import Verdict, is_clean
from policies.patterns import PatternTimeout
from policies.predicates import Context
from proxy.access import key_of
from proxy.caller import EVENT_STREAM, Caller
from proxy.errors import JSON, Answer, BrokenStream, Failure, Headers, ProviderError, unreadable
from proxy.headers import without_type
from proxy.settings import Agent
from proxy.upstream import Call, Response, Unreachable, Upstream
from proxy.wire.early import Early
from proxy.wire.failures import error_object, scrubbed
from proxy.wire.frames import Frame
from proxy.wire.reply import Reply
from proxy.wire.request import Request
from state.turn import Turn

_NO_RETRY = (b"x-should-retry", b"false")


class Relay:
    def __init__(self, upstream: Upstream, caller: Caller, agent: Agent, request: Request) -> None:
        self.caller, self.agent, self.request = caller, agent, request
        self.reply: Reply | None = None  # the newest
        self.key = key_of(caller.headers)
        self._upstream = upstream
        self._status = 200
        self._headers: Headers = []
        self._is_paid_for = False
        self.turn = Turn(
            agent.name,
            agent.policy,
            request.name,
            agent.spec.mode,
            asked_model=agent.spec.model or request.model,
            user=request.user,
            json_mode=request.json_mode,
            keep_text=agent.keeps_text,
        )
        caller.own_headers.append((b"x-spiritlevel-turn", self.turn.id.encode()))

    async def open(self) -> Response:
        request, caller = self.request, self.caller
        call = Call(request.path, request.encode, self.key, caller.headers, caller.query)
        response = await self._upstream.open(self.agent.routes, call)
        self._status, self._headers = response.status, response.headers
        self.turn.provider = response.route.provider.name
        self.turn.model = response.route.model_for(request.model)
        return response

    def is_stream(self, response: Response) -> bool:
        kind = response.kind
        return "event-stream" in kind or (self.request.is_stream and "json" not in kind)

    async def draft(self, context: Context) -> Reply:
        """Ask the provider, and read its reply to the end. Under `early`, clean text flows on."""
        with await self.open() as response:
            if response.status >= 300:
                raise ProviderError(response.status, await response.whole())
            self._is_paid_for = True
            self.reply = reply = self.request.new_reply(self.is_stream(response))
            if reply.is_stream:
                self.caller.stream_headers = response.headers
                await self._follow(response, reply, context)
            else:
                reply.take(Frame(await response.whole(), False))
        if self.caller.has_started and not reply.is_stream:
            raise unreadable("it is not the stream that was asked for")
        return reply

    async def _follow(self, response: Response, reply: Reply, context: Context) -> None:
        early = (
            Early(reply, self.agent.policy, context) if self.agent.spec.stream == "early" else None
        )
        try:
            while data := await response.next():
                if not early:
                    for _ in reply.feed(data):
                        pass
                elif cleared := early.feed(data):
                    await self.caller.write(self._headers, cleared, self._status)
        except Unreachable as failure:
            if not reply.is_complete:
                is_late = failure.status == 504
                raise BrokenStream(
                    "it fell silent" if is_late else "the connection was lost"
                ) from None
        reply.end()

    def deliver(self, reply: Reply, verdicts: Sequence[Verdict]) -> Answer:
        message = self.agent.policy.blocked_message
        self.turn.delivered = message if verdicts[0].blocked else verdicts[0].fixed.text
        return Answer(self._status, self._headers, reply.render(verdicts, message))

    def refuse(self) -> Answer:
        """Block the request itself."""
        self.turn.delivered = message = self.agent.policy.blocked_message
        headers = EVENT_STREAM if self.request.is_stream else [JSON]
        return Answer(200, headers, self.request.refusal(message, self.turn.id))

    def report(self, failure: Failure, context: Context) -> Answer:
        """Tell the caller of a failure, in a frame if a stream is what it is reading."""
        own = self._provider_error(failure, context) if isinstance(failure, ProviderError) else None
        is_framed = isinstance(failure, BrokenStream) or getattr(failure, "in_stream", False)
        if is_framed or self.caller.has_started:
            error = (own and error_object(own)) or failure.to_json()["error"]
            headers = [*without_type(self._headers), EVENT_STREAM[0]]
            return Answer(200, headers, self.request.error_frame(error, self.reply))
        status, headers, body = failure.answer()
        if own is not None:
            headers, body = self._headers, own
        elif isinstance(failure, ProviderError):
            status, headers = status if status >= 300 else 502, [JSON, *without_type(self._headers)]
        if self._is_paid_for or failure.code == "pattern_timeout":
            headers = [*(header for header in headers if header[0] != _NO_RETRY[0]), _NO_RETRY]
        return Answer(status, headers, body)

    def keep_what_left(self) -> None:
        """Of a stream that failed midway, the record shows what the caller had already read."""
        if self.reply and (sent := self.reply.sent_text()):
            self.turn.delivered = sent

    def _provider_error(self, failure: ProviderError, context: Context) -> bytes | None:
        def is_sayable(text: str) -> bool:
            return is_clean(self.agent.policy, Passage("other", text, "keep"), context)

        try:
            secrets = [*self.agent.secrets, *filter(None, [self.request.note])]
            return scrubbed(failure.body, is_sayable, secrets)
        except PatternTimeout:
            return None
