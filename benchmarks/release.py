"""CPU per request, start-up and idle memory beside an earlier commit, in interleaved rounds.

python -m benchmarks.release COMMIT [--rounds 7]
"""

import argparse
import compileall
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import rig
from benchmarks.rig import Target
from tests.harness.process import ROOT

AT_ONCE = 16
REQUESTS = 3000
SOURCE = ("policies", "state", "proxy", "spiritlevel_compat")


def measure(mock: str, source: Path) -> dict[str, float]:
    began = time.perf_counter()
    with rig.spiritlevel(mock, rig.RULES, source=source) as proxy:
        pid = proxy.process.pid
        found = {"seconds to start": time.perf_counter() - began}
        found["CPU seconds to start"] = rig.cpu_seconds(pid)
        proxy.chat()
        found["MB when idle"] = rig.megabytes(pid)
        target = Target(proxy.url, pid)
        target.cpu_ms(500, AT_ONCE)  # to warm up
        found["ms of CPU per request"] = target.cpu_ms(REQUESTS, AT_ONCE)
    return found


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
        rounds = [(measure(mock, earlier), measure(mock, ROOT)) for _ in range(options.rounds)]
    for name in rounds[0][0]:
        ratios = [now[name] / then[name] for then, now in rounds]
        print(
            f"{name}: {median(now[name] for _, now in rounds):.2f} here, "
            f"{median(then[name] for then, _ in rounds):.2f} at {options.commit}; "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
