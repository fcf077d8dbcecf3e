"""Decide: the policy language, the decision sequence, and what the judges are asked.

Plain functions over values, with no network and no database. Imports neither `state` nor `proxy`.
Start at `decision.py`. From a program of your own, call `decide`.
"""

from policies.answers import Ruling
from policies.decision import decide
from policies.policy import load_policy, parse_policy
from policies.result import Result

__all__ = ["Result", "Ruling", "decide", "load_policy", "parse_policy"]
