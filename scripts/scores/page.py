"""Usage: page.py CHECKOUT [FOLDER]

Prints the targets of the runs in FOLDER, and keeps those runs in docs/results. Then rewrites the
marked tables of the README and the manual from what is kept there.
"""

import lzma
import re
import sys
from pathlib import Path

import targets
from runs import Card
from tables import TABLES

LEAD_CARD = "H200"
# People open the study, so it alone is not compressed.
STUDY = "study.json"


def keep(folder: Path, results: Path) -> None:
    card = Card(folder)
    files = [path for path in sorted(folder.iterdir()) if path.suffix in (".json", ".csv", ".txt")]
    # Reading a run refuses a bad one, before any file is replaced.
    runs = [card[path.stem] for path in files if path.suffix == ".json"]
    devices = {run.context["device"].removesuffix(" (limited)") for run in runs}
    if len(devices) != 1:
        raise ValueError(f"'{folder}' must hold the runs of one card, and has {len(devices)}")
    print(targets.report(card))
    device = devices.pop()
    model = re.search(r"[A-Z]*[0-9]{2,}[A-Z]*", device)
    kept = results / (model[0] if model else re.sub(r"\W", "_", device))
    kept.mkdir(exist_ok=True)
    for path in files:
        if path.suffix == ".json" and path.name != STUDY:
            (kept / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
        else:
            (kept / path.name).write_bytes(path.read_bytes())


def main(checkout: Path, folder: Path | None = None) -> None:
    results = checkout / "docs/results"
    if folder:
        keep(folder, results)
    card = Card(results / LEAD_CARD)
    for page in (checkout / "README.md", *checkout.glob("docs/*.md")):
        text = re.sub(
            r"<!-- scoreboard: ([\w ]+) -->\n.*?<!-- end -->",
            lambda block: (
                f"<!-- scoreboard: {block[1]} -->\n{TABLES[block[1]](card)}\n<!-- end -->"
            ),
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:3]))
    except (OSError, ValueError) as error:
        sys.exit(f"scoreboard: {error}")
    except KeyError as error:
        sys.exit(f"scoreboard: the runs of the {LEAD_CARD} lack {error}")
