"""What masking finds in source code, where nearly every find is wrong or a made-up example.

python -m benchmarks.privacy_on_code FOLDER... [--show]

With --show it prints each find in its line, so that the finds can be labelled.
"""

import sys
from collections import Counter
from pathlib import Path

from policies.policy import parse_policy
from policies.privacy.detectors import DETECTORS
from policies.privacy.entities import decoded, without_overlaps
from policies.text.folding import MATCH_SECONDS, Text

FINDER = parse_policy(f"privacy: {{mask: [{', '.join(DETECTORS)}]}}").privacy.finder
SUFFIXES = {".py", ".js", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".h", ".pm", ".rb", ".php"}


def main(folders: list[Path], show: bool) -> None:
    for folder in folders:
        files = sorted(p for p in folder.rglob("*") if p.suffix in SUFFIXES and p.is_file())
        counts, changed, size = Counter(), 0, 0
        for path in files:
            text = path.read_text(errors="replace")
            found = without_overlaps(FINDER.find(decoded(Text(text)), MATCH_SECONDS))
            counts.update(entity.kind for entity in found)
            changed += bool(found)
            size += path.stat().st_size
            for start, end, kind, _ in found if show else ():
                before = text[max(0, start - 45) : start].rpartition("\n")[2].lstrip()
                after = text[end : end + 15].partition("\n")[0]
                print(f"{kind}\t{before}«{text[start:end][:60]}»{after}".replace("\n", " "))
        print(f"{folder}: {size / 1e6:.1f} MB, {changed} of {len(files)} files, {dict(counts)}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:] if name != "--show"], "--show" in sys.argv)
