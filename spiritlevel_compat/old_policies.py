"""Functions of `policies` that only older programs call."""

from policies.evaluation.report import Trial
from policies.policy import Policy


def delivered_text(policy: Policy, trial: Trial) -> str:
    return trial.result.text
