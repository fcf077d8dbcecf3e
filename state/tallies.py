"""Running counts for each agent, by hour and in all, so that no page or metric counts turns."""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping

from state.database import Database, marks

ALL_TIME = 0
LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

Counts = dict[str, float]


def hour_of(moment: float) -> int:
    return max(ALL_TIME + 1, int(moment // 3600))


def latency_counts(stage: str, seconds: float) -> Counts:
    return {
        f"latency:{stage}:{bisect_left(LATENCY_BOUNDS, seconds)}": 1,
        f"seconds:{stage}": seconds,
    }


def token_counts(judge: str, tokens: tuple[int, int]) -> Counts:
    return {f"tokens:{judge}:input": tokens[0], f"tokens:{judge}:output": tokens[1]}


def _add_to(total: Counts, counts: Mapping[str, float]) -> None:
    for name, amount in counts.items():
        total[name] = total.get(name, 0) + amount


class Tally:
    """Counts gathered during one transaction."""

    def __init__(self) -> None:
        self._agents: defaultdict[str, Counts] = defaultdict(dict)

    def add(self, agent: str, counts: Mapping[str, float]) -> None:
        _add_to(self._agents[agent], counts)

    def save(self, db: Database, moment: float) -> None:
        if not self._agents:
            return
        names, hours = list(self._agents), (ALL_TIME, hour_of(moment))
        query = f"SELECT * FROM tallies WHERE agent IN ({marks(names)}) AND hour IN (?, ?)"
        stored = {(agent, hour): counts for agent, hour, counts in db.run(query, *names, *hours)}
        rows = []
        for agent, counts in self._agents.items():
            for hour in hours:
                total = json.loads(stored.get((agent, hour), "{}"))
                _add_to(total, counts)
                rows.append((agent, hour, json.dumps(total)))
        db.insert("tallies", rows, "(agent, hour) DO UPDATE SET counts = excluded.counts")


def counts_of(db: Database, agent: str, since: float | None = None) -> Counts:
    """All time, or from the start of the hour that holds `since`."""
    test, hour = ("=", ALL_TIME) if since is None else (">=", hour_of(since))
    total: Counts = {}
    for (counts,) in db.run(
        f"SELECT counts FROM tallies WHERE agent = ? AND hour {test} ?", agent, hour
    ):
        _add_to(total, json.loads(counts))
    return total


def under(counts: Counts, prefix: str) -> Counter[str]:
    """The whole counts whose names start with `prefix:`, by the rest of the name."""
    return Counter(
        {
            name[len(prefix) + 1 :]: int(n)
            for name, n in counts.items()
            if name.startswith(f"{prefix}:")
        }
    )


def known_agents(db: Database) -> list[str]:
    return [name for (name,) in db.run("SELECT agent FROM tallies WHERE hour = ?", ALL_TIME)]
