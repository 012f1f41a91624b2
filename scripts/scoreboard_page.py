"""Usage: scoreboard_page.py DOCS [FOLDER]

Adds the runs in FOLDER to DOCS/results, and rewrites the marked tables of DOCS/performance.md.
"""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from scoreboard_figures import TARGETS, Json, Run, Runs, mean, scores_of

# Whose study is shown batch by batch.
LEAD_CARD = "H200"

# A case's lines: the precision, the kernel or "rival", and any other precision that it is against.
LINES = {
    "layer1": "fp32 rival, fp32 simt, fp16 simt fp32, bf16 simt fp32, fp32-split wgmma fp32, "
    "tf32 rival, tf32 wgmma, fp16 rival, fp16 mma, fp16 wgmma, bf16 rival, bf16 mma, bf16 wgmma, "
    "fp8 rival, fp8 wgmma, int8 rival, int8 wgmma",
    "layer2": "fp32 rival, fp32 simt, fp32-split ours fp32, tf32 rival, tf32 ours, fp16 rival, "
    "fp16 ours, bf16 rival, bf16 mma, bf16 wgmma, bf16 ours, fp8 ours bf16, int8 ours bf16",
    "mlp": "fp32 rival, fp32 simt, fp32-split wgmma fp32, fp16 rival, fp16 fused, bf16 rival, "
    "bf16 wgmma, bf16 fused, fp8 ours bf16, int8 ours bf16",
}


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def targets_table(cards: Json) -> str:
    rows = []
    for target in TARGETS:
        row = [target.title, ratio(target.must), ratio(target.goal)]
        for card in cards.values():
            value = card["targets"].get(target.title)
            if value is None:
                row.append("not run")
            elif value < (target.must or 0):
                row.append(f"{value:.3f}, under the floor")
            else:
                reached = target.goal is not None and value >= target.goal
                row.append(f"**{ratio(value)}**" if reached else ratio(value))
        rows.append(row)
    return table(["Ratio", "Floor", "Goal", *cards], rows)


def study_table(study: Run, case: str) -> str:
    rows = []
    for line in LINES[case].split(", "):
        precision, kernel, *over = line.split()
        if kernel == "rival":
            times = study.times(case, precision, kernel)
            cells = [f"{us:.1f}" if us < 100 else f"{us:.0f}" for us in times]
            rows.append([f"Rival in {precision}, µs", *cells, ""])
            continue
        ratios = study.ratios(case, precision, kernel, *over)
        title = f"Our best in {precision}" if kernel == "ours" else f"`{kernel}` {precision}"
        title += "".join(f", over the {other} rival" for other in over)
        rows.append([title, *map(ratio, ratios), ratio(mean(ratios))])
    batches = [f"{row['m']:.0f}" for row in study.best(case, "bf16").values()]
    return table(["Batch", *batches, "Mean"], rows)


def shapes_tables(cards: Json) -> str:
    squares: dict[str, str] = {}
    layers: dict[str, dict[str, str]] = {}
    for shape in next(iter(cards.values()))["shapes"]:
        cell = " / ".join(ratio(card["shapes"].get(shape)) for card in cards.values())
        m, n, k = shape.split("x")
        (squares if m == n == k else layers.setdefault(f"`{n}x{k}`", {}))[m] = cell
    tokens = max(layers.values(), key=len)
    by_layer = [[layer, *(cells.get(m, "") for m in tokens)] for layer, cells in layers.items()]
    by_side = [[" / ".join(cards), *squares.values()]]
    return table(["Side", *squares], by_side) + "\n\n" + table(["Tokens", *tokens], by_layer)


def add_card(results: Path, folder: Path, cards: Json) -> None:
    runs = Runs(folder)
    device = runs.study.context["device"]
    model = re.search(r"[A-Z]*[0-9]{2,}[A-Z]*", device)
    name = model[0] if model else re.sub(r"\W", "_", device)
    cards[name] = scores_of(runs)
    shutil.copyfile(folder / "study.json", results / f"{name}.json")
    (results / "scoreboard.json").write_text(json.dumps(cards, indent=1, sort_keys=False) + "\n")


def main(docs: Path, folder: Path | None = None) -> None:
    results = docs / "results"
    cards = json.loads((results / "scoreboard.json").read_bytes())
    if folder:
        add_card(results, folder, cards)
    cards = dict(sorted(cards.items()))
    tables = {"targets": targets_table(cards), "shapes": shapes_tables(cards)}
    study = Run(results / f"{LEAD_CARD}.json")
    tables |= {case: study_table(study, case) for case in LINES}
    page = docs / "performance.md"
    text = re.sub(
        r"<!-- scoreboard: (\w+) -->\n.*?<!-- end -->",
        lambda block: f"<!-- scoreboard: {block[1]} -->\n{tables[block[1]]}\n<!-- end -->",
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
        sys.exit(f"scoreboard: the runs lack {error}: it needs a GPU that runs every format")
