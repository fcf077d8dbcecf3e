"""What masking finds and costs, beside Presidio's own recognisers for the same kinds.

python -m benchmarks.privacy TEXTS

TEXTS is JSON Lines. Each row has `text`, and `holds`: the kind and value of all that it holds.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import tldextract
from presidio_analyzer import predefined_recognizers as presidio

from policies.policy import parse_policy
from policies.privacy.masking import Masker
from policies.privacy.memo import Memo

PRIVACY = parse_policy(
    "privacy: {mask: [email, phone, card, iban, us_ssn, ip_address, credential]}"
).privacy
NAMES = ("Email", "Phone", "CreditCard", "Iban", "UsSsn", "Ip")
RECOGNISERS = [getattr(presidio, f"{name}Recognizer")() for name in NAMES]
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # or it would fetch a list


def mask(text: str) -> str:
    """As a text that has not been seen before."""
    masker = Masker(replace(PRIVACY, memo=Memo()), b"key")
    masker.learn([text])
    return masker.mask(text)


def recognise(text: str) -> object:
    return [own.analyze(text, own.supported_entities, None) for own in RECOGNISERS]


def cpu_seconds(work: Callable[[str], object], texts: list[str]) -> float:
    began = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - began


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    texts = [row["text"] for row in rows]
    hidden = [value not in mask(row["text"]) for row in rows for _, value in row["holds"]]
    changed = [mask(row["text"]) != row["text"] for row in rows if not row["holds"]]
    print(
        f"Hidden: {sum(hidden)} of {len(hidden)} values. "
        f"Changed: {sum(changed)} of {len(changed)} clean texts."
    )
    rounds = [(cpu_seconds(mask, texts), cpu_seconds(recognise, texts)) for _ in range(7)]
    ours, theirs = (1e6 * median(own) / len(texts) for own in zip(*rounds, strict=True))
    print(f"CPU for each text: {ours:.0f} µs, against {theirs:.0f} µs: 1/{theirs / ours:.1f}")
    for label, unit in ("these texts", "\n".join(texts)), ("digits", "1234 "), ("@ signs", "a@"):
        costs = {
            size: cpu_seconds(mask, [(unit * ((size << 20) // len(unit) + 1))[: size << 20]]) / size
            for size in (1, 4, 32)
        }
        print(
            f"{label}: "
            + ", ".join(f"{cost:.2f} s a MiB at {size} MiB" for size, cost in costs.items()),
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
