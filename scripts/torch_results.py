"""The rows of torch_rival.py, and their file in gemmscope's result format."""

import json
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from torch_harness import Json
from torch_problems import FORMATS, Problem


@dataclass
class Row:
    problem: Problem
    kernel: str
    status: str = "ok"
    reason: str = ""
    label: str = ""
    calls: int = 0  # In a burst.
    samples: list[tuple[float, float]] = field(default_factory=list)  # Device and host us a call.
    counters: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.problem.name}/{self.kernel}"

    @property
    def time_us(self) -> float:
        return statistics.median(device for device, _ in self.samples)


def counters_of(row: Row) -> Json:
    counters = {"m": row.problem.m, "n": row.problem.n, "k": row.problem.k, **row.counters}
    return {name: value for name, value in counters.items() if math.isfinite(value)}


def entries_of(row: Row, family: int) -> list[Json]:
    """As Google Benchmark writes them: see docs/results.md."""
    name = f"{row.name}/manual_time"
    base = {"name": name, "family_index": family, "per_family_instance_index": 0, "run_name": name}

    def aggregate(kind: str) -> Json:
        return {**base, "name": f"{name}_{kind}", "run_type": "aggregate", "aggregate_name": kind}

    def times(iterations: int, device_us: float, host_us: float) -> Json:
        counts = {"threads": 1, "repetitions": len(row.samples), "iterations": iterations}
        return {**counts, "real_time": device_us, "cpu_time": host_us, "time_unit": "us"}

    if row.status == "wrong":
        error = {"error_occurred": True, "error_message": row.reason}
        return [{**aggregate("error"), **error, **counters_of(row)}]
    entries = [
        {**base, "run_type": "iteration", "repetition_index": index, **times(row.calls, *sample)}
        for index, sample in enumerate(row.samples)
    ]
    device, host = zip(*row.samples)
    low, _, high = statistics.quantiles(device, n=4, method="inclusive")
    figures = {
        **counters_of(row),
        "tflops": row.counters["flops"] / row.time_us / 1e6,
        "gbps": row.counters["least_bytes"] / row.time_us / 1e3,
        "spread": (high - low) / 2 / row.time_us,
        "unit": FORMATS[row.problem.precision].unit,
        "vendor": True,
        "label": row.label,
    }
    summaries: dict[str, Callable[[Iterable[float]], float]] = {
        "mean": statistics.fmean,
        "median": statistics.median,
        "stddev": statistics.stdev,
    }
    for kind, summary in summaries.items():
        entry = {**aggregate(kind), **times(len(device), summary(device), summary(host))}
        entries.append({**entry, "aggregate_unit": "time", **(figures if kind == "median" else {})})
    return entries


def result_file(rows: list[Row], context: Json) -> str:
    ran = [row for row in rows if row.status != "skipped"]
    file = {
        "context": {"gemmscope_format": "1", "json_schema_version": 1, **context},
        "benchmarks": [entry for i, row in enumerate(ran) for entry in entries_of(row, i)],
        "untimed": [
            {"name": row.name, "status": row.status, "reason": row.reason, **counters_of(row)}
            for row in rows
            if row.status == "skipped"
        ],
        "verdicts": [],
    }
    return json.dumps(file, indent=1, allow_nan=False) + "\n"
