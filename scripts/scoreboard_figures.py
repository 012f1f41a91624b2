"""The speed targets, and their figures from the runs that `scripts/scoreboard` leaves in a folder."""

import json
import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Run:
    """A result file's timed rows."""

    def __init__(self, path: Path) -> None:
        file = json.loads(path.read_bytes())
        self.context: Json = file["context"]
        if "incomplete" in self.context or "other_processes" in self.context:
            raise ValueError(f"'{path}' is incomplete, or shared its GPU")
        self.rows: dict[tuple[str, str], dict[str, dict[str, Json]]] = {}
        for entry in file["benchmarks"]:
            if entry.get("error_occurred"):
                raise ValueError(f"'{path}' has a wrong row: {entry['run_name']}")
            if entry.get("aggregate_name") == "median":
                case, size, precision, kernel = entry["run_name"].split("/")[:4]
                self.rows.setdefault((case, precision), {}).setdefault(size, {})[kernel] = entry

    def best(self, case: str, precision: str, kernel: str = "ours") -> dict[str, Json]:
        """By size, the fastest row of a kernel, of "ours" or of the "rival"."""
        best = {}
        for size, rows in self.rows[case, precision].items():
            side = [
                row
                for name, row in rows.items()
                if kernel in (name, "rival" if row["vendor"] else "ours")
            ]
            best[size] = min(side, key=lambda row: float(row["real_time"]))
        return best

    def times(self, case: str, precision: str, kernel: str = "ours") -> list[float]:
        return [row["real_time"] for row in self.best(case, precision, kernel).values()]

    def ratios(
        self, case: str, precision: str, kernel: str = "ours", over: str | None = None
    ) -> list[float]:
        """The rival's time, in the precision `over` if given, over the kernel's at each size."""
        rival = self.best(case, over or precision, "rival")
        ours = self.best(case, precision, kernel)
        return [rival[size]["real_time"] / row["real_time"] for size, row in ours.items()]


def mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(ratios)


class Runs:
    def __init__(self, folder: Path) -> None:
        self.study, self.formats, self.shapes, self.solve, self.sustained = (
            Run(folder / f"{name}.json")
            for name in ("study", "formats", "shapes", "solve", "sustained")
        )
        torch = folder / "torch.txt"
        self.torch = torch.read_text() if torch.exists() else ""

    def in_16_bits(self, case: str, kernel: str = "ours") -> list[float]:
        return [*self.study.ratios(case, "fp16", kernel), *self.study.ratios(case, "bf16", kernel)]

    def at_batch(self, batch: int, kernel: str) -> float:
        batches = [row["m"] for row in self.study.best("layer1", "bf16").values()]
        return self.study.ratios("layer1", "bf16", kernel)[batches.index(batch)]

    def dram_share(self) -> float:
        rows = self.study.best("layer1", "bf16").values()
        least = min(row["gbps"] for row in rows if row["m"] <= 64)
        return float(least / self.study.context["ceilings"]["dram_gbps"])

    def split(self) -> float:
        rows = self.study.best("layer1", "fp32-split").values()
        ratios = self.study.ratios("layer1", "fp32-split", over="fp32")
        return min(ratio for row, ratio in zip(rows, ratios, strict=True) if row["m"] >= 512)

    def packed(self, precision: str) -> list[float]:
        """At batches 1, 16 and 4096."""
        return self.formats.ratios("layer1", precision, over="bf16")

    def step(self, batch: int) -> float | None:
        found = re.search(rf"^train/{batch}/bf16/torch .* ([0-9.]+)x the", self.torch, re.MULTILINE)
        return float(found[1]) if found else None

    def solver(self, n: int) -> float:
        return float(self.solve.best("solve", "fp16")[str(n)]["speedup"])


@dataclass(frozen=True)
class Target:
    title: str
    must: float | None
    goal: float | None
    figure: Callable[[Runs], float | None]


def layer_1(precision: str) -> Target:
    title = f"Layer 1 in {precision}, mean"
    return Target(title, 0.92, 1.05, lambda r: mean(r.study.ratios("layer1", precision)))


def layer_2(precision: str) -> Target:
    title = f"Layer 2 in {precision} over bf16, mean"
    return Target(title, 1.3, 2.2, lambda r: mean(r.study.ratios("layer2", precision, over="bf16")))


def weights_only(precision: str, must: float, goal: float) -> Target:
    title = f"Layer 1 in {precision} over bf16, the worse of batches 1 and 16"
    return Target(title, must, goal, lambda r: min(r.packed(precision)[:2]))


TARGETS = (
    Target("Layer 1 in 16 bits, mean", 0.98, 1.05, lambda r: mean(r.in_16_bits("layer1"))),
    Target("Its worst batch", 0.92, 1.00, lambda r: min(r.in_16_bits("layer1"))),
    Target("Its least share of the DRAM ceiling in bf16, to batch 64", 0.92, 0.98, Runs.dram_share),
    Target(
        "Its batch of 4096 in bf16, sustained",
        None,
        None,
        lambda r: r.sustained.ratios("layer1", "bf16")[0],
    ),
    Target("Layer 2 in 16 bits, mean", 1.3, 1.8, lambda r: mean(r.in_16_bits("layer2"))),
    Target("`fused` on the MLP, mean", 1.00, 1.07, lambda r: mean(r.in_16_bits("mlp", "fused"))),
    Target("`mma` in bf16 on layer 1, batch 16", 0.90, 1.02, lambda r: r.at_batch(16, "mma")),
    Target("`mma` in bf16 on layer 1, batch 4096", 0.55, 0.70, lambda r: r.at_batch(4096, "mma")),
    Target("`mma` on layer 2, mean", 1.1, 1.6, lambda r: mean(r.in_16_bits("layer2", "mma"))),
    Target("Other shapes, mean", 0.92, 1.10, lambda r: mean(r.shapes.ratios("gemm", "bf16"))),
    Target("Other shapes, worst", 0.70, 0.95, lambda r: min(r.shapes.ratios("gemm", "bf16"))),
    Target("Layer 1 in fp32-split over fp32, the worst batch from 512", 2.5, 4.2, Runs.split),
    *map(layer_1, ("tf32", "fp8", "int8")),
    *map(layer_2, ("fp8", "int8")),
    weights_only("w8a16", 1.6, 1.95),
    weights_only("w4a16", 2.6, 3.6),
    Target("Layer 1, sparse over dense, batch 16", 1.4, 1.75, lambda r: r.packed("bf16-sparse")[1]),
    Target("The same at batch 4096", 1.1, 1.5, lambda r: r.packed("bf16-sparse")[2]),
    Target("Training step in bf16 over PyTorch, batch 512", 1.4, 2.0, lambda r: r.step(512)),
    Target("The step at batch 4096", 1.1, 1.6, lambda r: r.step(4096)),
    Target("Solver over cuSOLVER, n = 32768", 1.3, 3, lambda r: r.solver(32768)),
    Target("The solver at n = 8192", None, 1, lambda r: r.solver(8192)),
)


def scores_of(runs: Runs) -> Json:
    """What docs/results/scoreboard.json keeps of one card."""
    figures = {target.title: target.figure(runs) for target in TARGETS}
    shapes = zip(runs.shapes.best("gemm", "bf16"), runs.shapes.ratios("gemm", "bf16"), strict=True)
    return {
        "commit": runs.study.context.get("commit"),
        "targets": {title: round(value, 4) for title, value in figures.items() if value},
        "shapes": {shape: round(ratio, 4) for shape, ratio in shapes},
    }
