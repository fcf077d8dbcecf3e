"""CPU per request, start-up and idle memory beside an earlier commit, in interleaved rounds.

python -m benchmarks.release COMMIT [--rounds 7]
"""

import argparse
import compileall
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import rig
from tests.harness.process import ROOT

AT_ONCE = 16
BURST = 400
BURSTS = 10
SOURCE = ("policies", "state", "proxy", "spiritlevel_compat")


def start(mock: str, source: Path) -> dict[str, float]:
    began = time.perf_counter()
    with rig.spiritlevel(mock, rig.RULES, source=source) as proxy:
        pid = proxy.process.pid
        found = {"seconds to start": time.perf_counter() - began}
        found["CPU seconds to start"] = rig.cpu_seconds(pid)
        proxy.chat()
        found["MB when idle"] = rig.megabytes(pid)
    return found


def requests(mock: str, sources: tuple[Path, Path]) -> list[dict[str, float]]:
    """Both serve at once and take short turns, so that the machine's noise falls on both."""
    with ExitStack() as stack:
        proxies = [stack.enter_context(rig.spiritlevel(mock, rig.RULES, source=s)) for s in sources]
        for proxy in proxies:  # to warm up
            rig.load([proxy.url], BURST, AT_ONCE)
        before = [rig.cpu_seconds(proxy.process.pid) for proxy in proxies]
        for proxy in proxies * BURSTS:
            assert set(rig.load([proxy.url], BURST, AT_ONCE).statuses) == {200}
        time.sleep(2)  # Background work counts too.
        used = [
            rig.cpu_seconds(p.process.pid) - then for p, then in zip(proxies, before, strict=True)
        ]
    return [{"ms of CPU per request": 1000 * seconds / (BURST * BURSTS)} for seconds in used]


def unpack(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, rig.mock() as mock:
        earlier = Path(folder)
        unpack(options.commit, earlier)
        for source in (earlier, ROOT):  # An installed package has its bytecode.
            for package in SOURCE:
                compileall.compile_dir(source / package, quiet=2)
        rounds = []
        for _ in range(options.rounds):
            then, now = requests(mock, (earlier, ROOT))
            rounds.append((then | start(mock, earlier), now | start(mock, ROOT)))
    for name in rounds[0][0]:
        ratios = [now[name] / then[name] for then, now in rounds]
        print(
            f"{name}: {median(now[name] for _, now in rounds):.2f} here, "
            f"{median(then[name] for then, _ in rounds):.2f} at {options.commit}; "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
