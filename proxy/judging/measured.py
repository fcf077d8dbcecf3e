"""How far each judge has been measured, in words for `check` and the agent's page."""

from typing import TYPE_CHECKING, TypedDict

from policies.loading.language import Criterion, Value
from policies.policy import Policy
from proxy.configuration.settings import Agent

if TYPE_CHECKING:
    from policies.calibration.file import Agreement


class Measured(TypedDict):
    judge: str
    name: str
    way: str
    state: str  # measured, no better than chance, too few labels, not measured, or not applied
    summary: str


def describe(kind: str, found: "Agreement") -> str:
    count = f"{found.good} good and {found.bad} bad replies"
    if not (found.right_interval and found.auc_interval) or found.auc is None:
        return f"too few labels: {count}"
    if kind == "criterion":
        low, high = found.right_interval
        figure = (
            f"right in {found.right:.0%} ({low:.0%} to {high:.0%}), "
            f"blocking {found.good_blocked:.0%} of good replies"
        )
    else:
        figure = "AUC {:.2f} ({:.2f} to {:.2f})".format(found.auc, *found.auc_interval)
    return f"{'no better than chance: ' * (found.verdict != 'measured')}{figure}, on {count}"


def measurements(policy: Policy, agent: Agent | None = None, model: str = "") -> list[Measured]:
    models = {"will": "", "conscience": ""}  # unknown, where the judge is each turn's own model
    for name in models if agent else ():
        models[name] = (
            getattr(agent, name).routes[0].model_for(model or (agent and agent.spec.model) or "")
        )
    subjects: list[tuple[str, Criterion | Value]] = [("will", c) for c in policy.criteria]
    subjects += [("conscience", value) for value in policy.values if value.rubric]
    return [_measured(policy, judge, subject, models[judge]) for judge, subject in subjects]


def _measured(policy: Policy, judge: str, subject: Criterion | Value, model: str) -> Measured:
    name = subject.name if isinstance(subject, Value) else subject.label
    way, state, summary = "direct" if subject.ask else "reasoned", "not measured", "not measured"
    calibration = policy.calibration
    if calibration and (method := calibration.made_for(subject)):
        if why := calibration.mismatch(subject, model):
            state, summary = "not applied", f"not measured: {why}, so it is not applied"
        else:
            state, summary = method.agreement.verdict, describe(method.kind, method.agreement)
            summary += f", with {method.model}" + " (turns of other models are not calibrated)" * (
                not model
            )
            way = way if state == "too few labels" else method.way
    return {"judge": judge, "name": name, "way": way, "state": state, "summary": summary}


def calibration_warnings(agent: Agent, model: str = "") -> list[str]:
    found = measurements(agent.policy, agent, model) if agent.policy.calibration else []
    return [
        f"{agent.name}: {own['name']}: {own['summary']}"
        for own in found
        if own["state"] == "not applied"
    ]
