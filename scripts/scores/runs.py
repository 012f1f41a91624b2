"""The runs that `scripts/scoreboard` makes on one card, and ratios of their rows."""

import json
import lzma
import re
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shapes

Json = dict[str, Any]

# These stand for a kernel's name. Ours are those that read W as the vendor's do.
VENDOR, OURS, OURS_PACKED_OR_NOT = "vendor", "ours", "any of ours"
# A plug-in that counts as one of the vendor's.
TORCH = "grouped_mm"


def mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(ratios)


def is_of(row: Json, kernel: str) -> bool:
    if row["vendor"] or row["kernel"] == TORCH:
        return kernel in (row["kernel"], VENDOR)
    return kernel in (row["kernel"], OURS_PACKED_OR_NOT) or (kernel == OURS and not row["packed"])


class Run:
    """A result file's timed rows."""

    def __init__(self, name: str, text: str) -> None:
        self.file: Json = json.loads(text)
        self.context: Json = self.file["context"]
        if "incomplete" in self.context or "other_processes" in self.context:
            raise ValueError(f"'{name}' is incomplete, or shared its GPU")
        self.rows: dict[tuple[str, str], dict[str, list[Json]]] = {}
        for entry in self.file["benchmarks"]:
            if entry.get("error_occurred"):
                raise ValueError(f"'{name}' has a wrong row: {entry['run_name']}")
            if entry.get("aggregate_name") == "median":
                case, size, precision, entry["kernel"] = entry["run_name"].split("/")[:4]
                self.rows.setdefault((case, precision), {}).setdefault(size, []).append(entry)

    def best(self, case: str, precision: str, kernel: str = OURS) -> dict[str, Json]:
        """By size, the kernel's fastest row."""
        return {
            size: min(side, key=lambda row: float(row["real_time"]))
            for size, rows in self.rows[case, precision].items()
            if (side := [row for row in rows if is_of(row, kernel)])
        }

    def times(self, case: str, precision: str, kernel: str = OURS) -> dict[str, float]:
        return {size: row["real_time"] for size, row in self.best(case, precision, kernel).items()}

    def ratios(
        self, case: str, precision: str, kernel: str = OURS, over: str | None = None
    ) -> dict[str, float]:
        """By size, the vendor's time, in the precision `over` if given, over the kernel's."""
        vendor = self.times(case, over or precision, VENDOR)
        return {size: vendor[size] / us for size, us in self.times(case, precision, kernel).items()}


class Card:
    """A folder of runs, each of which may be compressed. One that is absent raises a KeyError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs: dict[str, Run] = {}

    def text(self, name: str) -> str:
        plain, packed = self.folder / name, self.folder / f"{name}.xz"
        if not plain.exists() and not packed.exists():
            raise KeyError(name)
        return (
            plain.read_bytes() if plain.exists() else lzma.decompress(packed.read_bytes())
        ).decode()

    def __getitem__(self, name: str) -> Run:
        if name not in self.runs:
            self.runs[name] = Run(name, self.text(f"{name}.json"))
        return self.runs[name]

    def narrow_vendor(self, precision: str) -> dict[str, float]:
        """For layer 2: its time with ten outputs or with sixteen, whichever is less."""
        times: dict[str, float] = {}
        for size, us in self["narrow"].times("gemm", precision, VENDOR).items():
            ten = size.replace("x16x", "x10x")
            times[ten] = min(us, times.get(ten, us))
        return times

    def narrow_ratios(self, precision: str) -> list[float]:
        vendor = self.narrow_vendor(precision)
        return [vendor[size] / us for size, us in self["narrow"].times("gemm", precision).items()]

    def decoder_ratios(self, precision: str, kernel: str) -> dict[int, dict[str, float]]:
        """By rows and layer, the vendor's summed time in bf16 over the kernel's."""
        vendor = self["decoders"].times("gemm", "bf16", VENDOR)
        ours = self["decoders"].times("gemm", precision, kernel)
        ratios: dict[int, dict[str, float]] = {}
        for title, gemms in shapes.RUNS["decoders"].items():
            layer, rows = title.split(" at ")
            if all(shape in ours for shape in gemms):
                ratio = sum(vendor[shape] for shape in gemms) / sum(ours[shape] for shape in gemms)
                ratios.setdefault(int(rows), {})[layer] = ratio
        return ratios

    def job_ratios(self, workload: str) -> list[float]:
        ratios = self["jobs"].ratios("gemm", "bf16")
        return [ratios[shape] for shape in shapes.JOBS[workload]]

    def block_ratios(self, rows: int) -> list[float]:
        ratios = self["blocks"].ratios("gemm", "fp8-block")
        return [ratios[shape] for shape in shapes.blocks(rows)]

    def expert_ratios(
        self, tokens: int, precision: str = "bf16", over: str = VENDOR
    ) -> list[float]:
        """The time of the kernel `over` in bf16, over ours in the precision."""
        theirs = self["experts"].times("gemm", "bf16", over)
        ours = self["experts"].times(
            "gemm", precision, OURS_PACKED_OR_NOT if precision == "mxfp4" else OURS
        )
        return [theirs[shape] / ours[shape] for shape in shapes.experts(tokens)]

    def expert_dram_shares(self, tokens: int) -> list[float]:
        rows, ceilings = self["experts"].best("gemm", "bf16"), self["experts"].context["ceilings"]
        return [rows[shape]["gbps"] / ceilings["dram_gbps"] for shape in shapes.experts(tokens)]

    def torch_us(self, run: str, batch: str) -> float:
        found = re.findall(
            r"^train/(\d+)/bf16/torch +([0-9.]+) us", self.text(f"torch-{run}.txt"), re.MULTILINE
        )
        return float(dict(found)[batch])

    def step_us(self, run: str, batch: str, precision: str = "bf16") -> float:
        return self[run].times("train", precision, "fused")[batch]

    def mma_share(self, run: str, precision: str) -> float:
        (row,) = self[run].best("layer1", precision, "mma").values()
        return float(row["mma_sync_pct"] / 100)
