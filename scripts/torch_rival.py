#!/usr/bin/env python3
"""Times PyTorch, eager and compiled, on what `gemmscope shapes` prints.

It follows gemmscope's rules of measurement and writes its result format. Exit status: 0 done; 1 a
wrong result; 2 bad usage or input, or nothing could run; 3 a device fault; 130 interrupted.
"""

import argparse
import csv
import datetime
import json
import math
import platform
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from torch_harness import (
    LONGEST_REST_SECONDS,
    LONGEST_SIDE,
    MOST_CALLS,
    SAMPLES,
    WARM_UP_SECONDS,
    Device,
    InputError,
    Json,
    Tensor,
    check_device_and_outputs,
    exit_status,
    fastest_rows,
    list_of,
    load_torch,
    say,
    summary_of,
    torch,
)

Product = Callable[[Tensor, Tensor], Tensor]

KERNELS = ("torch-eager", "torch-compile")
BURST_US = 2000


@dataclass(frozen=True)
class Format:
    x: str  # The names of PyTorch's types.
    w: str
    y: str
    unit: str


FORMATS = {
    "fp64": Format("float64", "float64", "float64", "fp64"),
    "fp32": Format("float32", "float32", "float32", "fp32"),
    "tf32": Format("float32", "float32", "float32", "tensor-tf32"),
    "fp16": Format("float16", "float16", "float16", "tensor-fp16"),
    "bf16": Format("bfloat16", "bfloat16", "bfloat16", "tensor-bf16"),
    "fp8": Format("float8_e4m3fn", "float8_e4m3fn", "bfloat16", "tensor-fp8"),
    "fp8-e5m2": Format("float8_e5m2", "float8_e4m3fn", "bfloat16", "tensor-fp8"),
    "int8": Format("int8", "int8", "int32", "tensor-int8"),
}


@dataclass(frozen=True)
class Problem:
    m: int
    n: int
    k: int
    batch: int
    layout: str
    precision: str

    @property
    def name(self) -> str:
        batch = "" if self.batch == 1 else f"_b{self.batch}"
        layout = "" if self.layout == "nt" else f"_{self.layout}"
        return f"gemm/{self.m}x{self.n}x{self.k}{batch}{layout}/{self.precision}"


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


def read_problems(lines: Iterable[str], unstated: list[str]) -> list[Problem]:
    """In their order, and each once."""
    table = csv.DictReader(lines)
    for column in ("m", "n", "k"):
        if column not in (table.fieldnames or []):
            raise InputError(f"there is no column {column}: pass what 'gemmscope shapes' prints")
    problems = []
    for row in table:
        sizes = [row["m"], row["n"], row["k"], row.get("batch") or "1"]
        for size in sizes:
            if not (size and size.isdecimal() and len(size) < 12 and 0 < int(size) <= LONGEST_SIDE):
                raise InputError(f"line {table.line_num}: {size!r} is no size")
        layout = row.get("layout") or "nt"
        if layout not in ("nt", "nn", "tn", "tt"):
            raise InputError(f"line {table.line_num}: {layout!r} is no layout")
        m, n, k, batch = map(int, sizes)
        for precision in [row["precision"]] if row.get("precision") else unstated:
            if not precision.replace("-", "").isalnum():
                raise InputError(f"line {table.line_num}: {precision!r} is no precision")
            problems.append(Problem(m, n, k, batch, layout, precision))
    if not problems:
        raise InputError("there is no shape in the input")
    return list(dict.fromkeys(problems))


def noise_of(unit: str, k: int) -> float:
    """The error allowed in a sum, over the size of its partial sums: see docs/measurement.md."""
    if unit == "tensor-int8":
        return 0
    u = 2.0**-52 if unit == "fp64" else 2.0**-24
    noise = u * (0.5 * math.sqrt(k) + 2)
    if unit == "tensor-fp8":
        return noise + 2 * u + 2.0**-13 * (0.3 * math.sqrt(min(k, 128)) + 0.5)
    truncations = {"tensor-tf32": k / 4, "tensor-fp16": k / 8, "tensor-bf16": k / 8}
    return noise + 0.5 * u * truncations.get(unit, 0)


def rounded(values: Tensor, type_name: str, precision: str) -> tuple[Tensor, float]:
    """FP32 values in that type, and the scale that gives them back."""
    dtype = getattr(torch, type_name)
    if precision == "tf32":
        bits = values.view(torch.int32)
        return ((bits + 0xFFF + ((bits >> 13) & 1)) & ~0x1FFF).view(torch.float32), 1
    if dtype.itemsize > 1:
        return values.to(dtype), 1
    largest = 127 if dtype == torch.int8 else torch.finfo(dtype).max
    scale = float(values.abs().max() / largest)
    scaled = (values / scale).clamp(-largest, largest)
    return (scaled.round() if dtype == torch.int8 else scaled).to(dtype), scale


def relative_error(got: Tensor, right: Tensor) -> float:
    return float((got - right).norm() / right.norm().clamp(min=1e-300))


class Operands:
    """One problem's data, its ring of cold copies, and the right answer in FP64."""

    def __init__(self, problem: Problem, device: Device) -> None:
        self.problem = problem
        self.format = FORMATS[problem.precision]
        m, n, k = problem.m, problem.n, problem.k
        batch = () if problem.batch == 1 else (problem.batch,)
        x_sides = (k, m) if problem.layout[0] == "t" else (m, k)
        w_sides = (n, k) if problem.layout[1] == "t" else (k, n)
        x = torch.randn(batch + x_sides, device=device.name)
        w = torch.randn(batch + w_sides, device=device.name) * math.sqrt(2 / k)
        self.unrounded = torch.matmul(*self.factors(x.double(), w.double()))

        self.x, x_scale = rounded(x, self.format.x, problem.precision)
        self.w, w_scale = rounded(w, self.format.w, problem.precision)
        self.scales = [
            torch.tensor(scale, dtype=torch.float32, device=device.name)
            for scale in (x_scale, w_scale)
        ]
        # An int32 Y holds the plain sums, and any other holds real values.
        self.y_scale = x_scale * w_scale if problem.precision == "int8" else 1
        applied = x_scale * w_scale / self.y_scale
        a, b = self.factors(self.x.double(), self.w.double())
        self.right = torch.matmul(a, b) * applied
        self.a_norms = a.norm(dim=-1, keepdim=True) * (applied / math.sqrt(k))
        self.b_norms = b.norm(dim=-2, keepdim=True)

        y_bytes = self.right.numel() * getattr(torch, self.format.y).itemsize
        self.least_bytes: int = self.x.nbytes + self.w.nbytes + y_bytes
        copies = min(MOST_CALLS, 2 * device.cache_bytes // self.least_bytes + 1)
        self.copies = [(self.x.clone(), self.w.clone()) for _ in range(copies)]
        self.ring = [self.factors(*copy) for copy in self.copies]

    def factors(self, x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        """Views that are M by K and K by N."""
        layout = self.problem.layout
        return x.mT if layout[0] == "t" else x, w.mT if layout[1] == "t" else w

    def product(self) -> Product:
        x_scale, w_scale = self.scales
        # A product must not name `torch`: the compiler cannot trace its late import.
        if self.format.unit == "tensor-fp8":
            scaled, bf16 = torch._scaled_mm, torch.bfloat16
            return lambda a, b: scaled(a, b, x_scale, w_scale, out_dtype=bf16)
        multiply = torch._int_mm if self.format.unit == "tensor-int8" else torch.matmul
        return lambda a, b: multiply(a, b)

    def restore(self) -> bool:
        """Whether any copy had been changed."""
        changed = False
        for copy in self.copies:
            for used, kept in zip(copy, (self.x, self.w)):
                if not torch.equal(used.view(torch.uint8), kept.view(torch.uint8)):
                    used.copy_(kept)
                    changed = True
        return changed

    def fault_in(self, y: Tensor) -> str:
        """Why `y` is wrong; empty if it is right."""
        if y.shape != self.right.shape or y.dtype != getattr(torch, self.format.y):
            return f"Y is {tuple(y.shape)} of {y.dtype}"
        size = self.right.abs()
        error = (y.double() - self.right).abs()
        if y.is_floating_point():
            limits = torch.finfo(y.dtype)
            error = (error - (size + limits.tiny) * (limits.eps / 2)).clamp(min=0)
        noise = (self.a_norms * self.b_norms + size) * noise_of(self.format.unit, self.problem.k)
        # Written so that NaN fails.
        if outliers := int((~(error <= 16 * noise)).sum()):
            return f"{outliers} of {y.numel()} elements differ from FP64 by more than their bound"
        if not error.norm() <= noise.norm() * math.sqrt(1 + 256 / y.numel()):
            return "the norm of its errors against FP64 is over the bound"
        return ""

    def errors_of(self, y: Tensor) -> dict[str, float]:
        return {
            "rel_error": relative_error(y.double() * self.y_scale, self.unrounded),
            "kernel_error": relative_error(y.double(), self.right),
        }


class Burst:
    """Calls back to back, each on the next copy of the operands."""

    def __init__(self, product: Product, operands: Operands, device: Device, calls: int) -> None:
        self.operands = operands
        self.device = device
        ring = operands.ring
        # PyTorch allocates Y. Holding as many as there are copies makes those rotate too.
        outputs: list[Tensor] = [None] * min(calls, len(ring))
        self.outputs = outputs

        def work() -> None:
            for call in range(calls):
                place = call % len(ring)
                outputs[place] = None
                outputs[place] = product(*ring[place])

        self.run = device.record(work)

    def fault(self) -> str:
        """Checks the very recording that is timed."""
        for y in self.outputs:
            if y is not None:
                y.fill_(math.nan if y.is_floating_point() else -(2**31))
        self.run()
        self.device.wait()
        if self.operands.restore():
            return "it changed its inputs"
        return self.operands.fault_in(self.outputs[0]) or self.operands.fault_in(self.outputs[-1])


def compiled(operands: Operands, backends: str) -> Product:
    # Otherwise Dynamo stops compiling after a few shapes, and runs the rest eagerly.
    torch.compiler.reset()
    options = {"max_autotune": True, "max_autotune_gemm_backends": backends}
    product: Product = torch.compile(
        operands.product(), fullgraph=True, dynamic=False, options=options
    )
    return product


def prepare(row: Row, operands: Operands, device: Device, backends: str) -> Burst:
    if row.kernel == "torch-compile":
        product, row.label = compiled(operands, backends), f"max-autotune {backends}"
    else:
        product, row.label = operands.product(), "eager"
    # Compilation and refusals come here, and not in a capture.
    product(*operands.ring[0])
    single = Burst(product, operands, device, 1)
    call_us = min(device.time_cold(single.run)[0] for _ in range(3))
    row.calls = max(1, min(MOST_CALLS, round(BURST_US / max(call_us, 1))))
    return single if row.calls == 1 else Burst(product, operands, device, row.calls)


def verify(row: Row, burst: Burst) -> None:
    if fault := burst.fault():
        row.status, row.reason = "wrong", fault
    if burst.outputs[0].shape == burst.operands.right.shape:
        row.counters.update(burst.operands.errors_of(burst.outputs[0]))


def sample(bursts: list[tuple[Row, Burst]], device: Device) -> None:
    """Warms up, then times the rows interleaved, with a rest after each burst."""

    def run_round(keep: bool) -> None:
        for row, burst in random.sample(bursts, len(bursts)):
            device_us, host_us = device.time_cold(burst.run)
            if keep:
                row.samples.append((device_us / row.calls, host_us / row.calls))
            time.sleep(min(device_us / 1e6, LONGEST_REST_SECONDS))

    begin = time.perf_counter()
    while bursts and time.perf_counter() < begin + WARM_UP_SECONDS:
        run_round(keep=False)
    begin = time.perf_counter()
    for count in range(SAMPLES):
        if count < 3 or time.perf_counter() < begin + len(bursts):
            run_round(keep=True)


def refusal_of(problem: Problem, device: Device) -> str:
    if problem.precision not in FORMATS:
        return f"PyTorch has no plain GEMM in {problem.precision}"
    if problem.precision == "tf32" and not device.is_gpu:
        return "tf32 needs a GPU"
    if problem.batch > 1 and FORMATS[problem.precision].unit in ("tensor-fp8", "tensor-int8"):
        return f"PyTorch has no batched GEMM in {problem.precision}"
    return ""


def race(rows: list[Row], device: Device, backends: str) -> None:
    problem = rows[0].problem
    torch.set_float32_matmul_precision("high" if problem.precision == "tf32" else "highest")
    operands = Operands(problem, device)
    bursts = []
    for row in rows:
        row.counters = {
            "flops": 2.0 * problem.batch * problem.m * problem.n * problem.k,
            "least_bytes": operands.least_bytes,
        }
        try:
            burst = prepare(row, operands, device, backends)
        except Exception as error:  # noqa: BLE001 (a compiler declines with errors of any class)
            device.wait()  # This raises again if the device itself has failed.
            row.status, row.reason = "skipped", summary_of(error)
            continue
        verify(row, burst)
        if row.status == "ok":
            bursts.append((row, burst))
    sample(bursts, device)
    for row, burst in bursts:
        verify(row, burst)


def measure(problem: Problem, device: Device, arguments: argparse.Namespace) -> list[Row]:
    refusal = refusal_of(problem, device)
    if not refusal:
        rows = [Row(problem, kernel) for kernel in arguments.kernel]
        torch.manual_seed(arguments.seed)
        try:
            race(rows, device, arguments.backends or ("TRITON" if device.is_gpu else "ATEN,CPP"))
            return rows
        except RuntimeError as error:
            if "out of memory" not in str(error) and "allocate memory" not in str(error):
                raise
            refusal = "its operands and their FP64 reference do not fit in memory"
    return [Row(problem, kernel, "skipped", refusal) for kernel in arguments.kernel]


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


def line_of(row: Row, fastest: dict[str, tuple[float, str]]) -> str:
    if row.status != "ok":
        return f"{row.name:<52} {row.status}: {row.reason}"
    tflops = row.counters["flops"] / row.time_us / 1e6
    line = f"{row.name:<52} {row.time_us:11.2f} us {tflops:9.3f} TFLOPS"
    if row.problem.name in fastest:
        time_us, kernel = fastest[row.problem.name]
        line += f"  {row.time_us / time_us:.2f}x the time of {kernel}"
    return line


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("shapes", nargs="?", default="-", help="a file, or by default standard input")
    add("--out", type=Path, metavar="FILE.json", help="the result file")
    add("--against", type=Path, metavar="RUN.json", help="show times over this run's best")
    add("--device", default="auto", help="auto, cpu or cuda[:N]")
    add(
        "--precision",
        type=list_of(FORMATS),
        default="fp32,bf16",
        metavar="LIST",
        help="for shapes that state none (default: fp32,bf16)",
    )
    add("--kernel", type=list_of(KERNELS), default=",".join(KERNELS), metavar="LIST")
    add("--backends", metavar="LIST", help="torch.compile's (default: TRITON; on a CPU, ATEN,CPP)")
    add("--seed", type=int, default=1)
    arguments = parser.parse_args()
    check_device_and_outputs(parser, arguments.device, arguments.out)
    if arguments.shapes == "-" and sys.stdin.isatty():
        parser.error("name a file of shapes, or pipe 'gemmscope shapes SOURCE' into this")
    return arguments


def run(arguments: argparse.Namespace) -> int:
    source = sys.stdin.fileno() if arguments.shapes == "-" else arguments.shapes
    with open(source, encoding="utf-8-sig", errors="replace", newline="") as lines:
        problems = read_problems(lines, arguments.precision)
    other_device, fastest = fastest_rows(arguments.against) if arguments.against else ("", {})
    context = load_torch()
    device = Device(arguments.device)
    if other_device not in ("", device.context["device"]):
        say(f"warning: '{arguments.against}' ran on {other_device}, which is another device")
    context |= device.context | {
        "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "host_name": platform.node(),
        "executable": "torch_rival.py",
        "data_source": "synthetic, normal",
        "fill": "normal",
        "seed": str(arguments.seed),
        "timing_mode": "burst",
        "cache_mode": "cold",
    }
    rows: list[Row] = []
    try:
        for index, problem in enumerate(problems):
            say(f"[{index + 1}/{len(problems)}] {problem.name}")
            for row in measure(problem, device, arguments):
                rows.append(row)
                print(line_of(row, fastest), flush=True)
    finally:
        # An interrupt or a fault keeps the rows that were finished.
        if rows and arguments.out:
            arguments.out.write_text(result_file(rows, context), encoding="utf-8")
    if all(row.status == "skipped" for row in rows):
        raise InputError("none of these GEMMs can run here")
    return int(any(row.status == "wrong" for row in rows))


if __name__ == "__main__":
    sys.exit(exit_status(lambda: run(parse_arguments()), csv.Error))
