"""Classes and functions of `proxy` that 0.2 had, on today's code."""

from collections.abc import Sequence

from policies.evaluation.cases import Case
from policies.judging.answers import Ruling
from policies.turn.draft import Choice, Draft
from policies.turn.messages import Slot
from policies.turn.result import Result
from proxy.admin.moments import start_of
from proxy.cli.judged_eval import AgentUnderTest
from proxy.configuration.settings import Agent, Route
from proxy.judge_client.calls import JudgeContext
from proxy.providers.fallbacks import with_fallbacks
from proxy.providers.upstream import Call, Response, Upstream, is_outage
from proxy.turns.agent_io import AgentIO, Helpers, Stopwatch
from proxy.turns.enforcing import RequestIO
from proxy.turns.relay import Relay
from proxy.wire import masking
from proxy.wire.request import Request
from state.alerting.alerts import timestamp
from state.stored.details import TurnDetails


class _WillSwitch(AgentIO):
    asks_will = True

    async def rule(self, so_far: Result, choices: Sequence[Choice]) -> Sequence[Ruling] | None:
        return await super().rule(so_far, choices) if self.asks_will else None


class AgentParties(_WillSwitch):
    def __init__(self, helpers: Helpers, agent: Agent, watch: Stopwatch, *drafts: Draft) -> None:
        assert watch.details
        context = JudgeContext((), watch.details.asked_model, watch.details.route)
        super().__init__(helpers, agent, *drafts, watch=watch, judge_context=context)


class RequestParties(_WillSwitch, RequestIO):
    def __init__(self, helpers: Helpers, relay: Relay) -> None:
        super().__init__(helpers, relay, relay.judge_context())


def text_places(self: Request) -> list[Slot]:
    return list(masking.text_places(self.body))


def parties(self: AgentUnderTest, helpers: Helpers, case: Case) -> AgentParties:
    details = TurnDetails(self.agent.name, "chat", "enforce", self.model, case.json_mode)
    return AgentParties(helpers, self.agent, Stopwatch(details), case.draft)


def just_after(moment: str) -> str:
    return timestamp(start_of(moment) + 0.002)


async def open_first(self: Upstream, routes: Sequence[Route], call: Call) -> Response:
    """The answer of the first route that is up, or else of the last."""
    return await with_fallbacks(
        routes, lambda route: self.send(route, call, route is not routes[-1]), is_outage
    )
