"""CPU per request and per chunk, against LiteLLM and Portkey, in interleaved rounds.

python -m benchmarks.overhead [--rounds 5] [--scratch FOLDER]
"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import peers, rig
from benchmarks.rig import Target
from tests.harness import free_port

AT_ONCE = 16
CHUNKS = 400
REQUESTS = {"LiteLLM": 300, "Portkey": 1500, "hold": 4000}


def start(stack: ExitStack, scratch: Path, mock: str) -> dict[str, Target]:
    targets = {}
    for name, launcher in (("LiteLLM", peers.litellm), ("Portkey", peers.portkey)):
        port, began = free_port(), time.perf_counter()
        launch = launcher(scratch, port, f"{mock}/v1")
        process = stack.enter_context(rig.running(launch.command, port, launch.environment))
        print(
            f"{name}: listens after {time.perf_counter() - began:.1f} s, "
            f"{rig.megabytes(process.pid):.0f} MB idle"
        )
        targets[name] = Target(f"http://127.0.0.1:{port}", process.pid, launch.headers)
    for mode in ("hold", "early"):
        proxy = stack.enter_context(rig.spiritlevel(mock, rig.RULES, {"default": {"stream": mode}}))
        targets[mode] = Target(proxy.url, proxy.process.pid)
    return targets


def require_guardrails(targets: dict[str, Target]) -> None:
    """A peer whose guardrail was not running would look cheaper than it is."""
    for name in ("LiteLLM", "Portkey"):
        target = targets[name]
        [status] = rig.load(
            [target.url], 1, 1, target.headers, model="say=Here: internal-only"
        ).statuses
        assert status != 200, f"{name} passed what its guardrail forbids"
        print(f"{name}: its guardrail refuses a match with status {status}")


def one_round(targets: dict[str, Target], mock: str) -> dict[tuple[str, str], float]:
    found = {
        ("request", name): targets[name].cpu_ms(count, AT_ONCE) for name, count in REQUESTS.items()
    }
    direct = median(rig.load([mock], 60, 1, stream=True).first_bytes)
    for name, target in targets.items():
        for measure, pace in (("chunk", ""), ("chunk of a burst", "+burst=1")):
            short, long = (
                target.cpu_ms(2 * AT_ONCE, AT_ONCE, stream=True, model=f"chunks={n}{pace}")
                for n in (4, 4 + CHUNKS)
            )
            found[measure, name] = (long - short) / CHUNKS
        if name != "hold":
            waits = rig.load([target.url], 60, 1, target.headers, stream=True).first_bytes
            found["first token", name] = 1000 * (median(waits) - direct)
    found["lone request", "hold"] = targets["hold"].cpu_ms(1000, 1)
    found["lone request", "LiteLLM"] = targets["LiteLLM"].cpu_ms(100, 1)
    found["lone request", "Portkey"] = targets["Portkey"].cpu_ms(500, 1)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--scratch", type=Path, default=Path(tempfile.gettempdir(), "spiritlevel-peers")
    )
    options = parser.parse_args()
    print(peers.install(options.scratch))
    with ExitStack() as stack:
        mock = stack.enter_context(rig.mock())
        targets = start(stack, options.scratch, mock)
        require_guardrails(targets)
        for name, target in targets.items():  # to warm up
            target.cpu_ms(REQUESTS.get(name, 100), AT_ONCE)
        rounds = [one_round(targets, mock) for _ in range(options.rounds)]
    lines = defaultdict(list)
    for measure, name in rounds[0]:
        ms = median(found[measure, name] for found in rounds)
        ratios = [found[measure, "LiteLLM"] / found[measure, name] for found in rounds]
        share = f"1/{median(ratios):.1f} of LiteLLM's ({min(ratios):.1f} to {max(ratios):.1f})"
        lines[measure].append(f"  {name:8} {ms:7.3f} ms   {share}")
    for measure, rows in lines.items():
        heading = "Added wait for the" if measure == "first token" else "CPU per"
        print(f"{heading} {measure}", *rows, sep="\n")


if __name__ == "__main__":
    main()
