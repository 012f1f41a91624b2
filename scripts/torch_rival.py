#!/usr/bin/env python3
"""Times PyTorch, eager and compiled, on what `gemmscope shapes` prints.

It follows gemmscope's rules of measurement and writes its result format. Exit status: 0 done; 1 a
wrong result; 2 bad usage or input, or nothing could run; 3 a device fault; 130 interrupted.
"""

import argparse
import csv
import datetime
import math
import platform
import random
import sys
import time
from pathlib import Path

from torch_harness import (
    LONGEST_REST_SECONDS,
    MOST_CALLS,
    SAMPLES,
    WARM_UP_SECONDS,
    Device,
    InputError,
    Tensor,
    check_device_and_outputs,
    check_same_device,
    exit_status,
    fastest_rows,
    list_of,
    load_torch,
    say,
    summary_of,
    torch,
)
from torch_operands import Operands, Product
from torch_problems import FORMATS, Problem, read_problems
from torch_results import Row, result_file

KERNELS = ("torch-eager", "torch-compile")
BURST_US = 2000


class Burst:
    """Calls in a row, each on the next copy of the operands."""

    def __init__(self, product: Product, operands: Operands, device: Device, calls: int) -> None:
        self.operands = operands
        self.device = device
        ring = operands.ring
        # PyTorch allocates Y. Holding as many as there are copies makes those rotate too.
        outputs: list[Tensor] = [None] * min(calls, len(ring))
        self.outputs = outputs

        def work() -> None:
            device.space()
            for call in range(calls):
                place = call % len(ring)
                outputs[place] = None
                outputs[place] = product(*ring[place])
                device.space()

        self.run = device.record(work)
        self.spacers_us = device.spacers_us(calls + 1)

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
                row.samples.append(
                    ((device_us - burst.spacers_us) / row.calls, host_us / row.calls)
                )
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
    add(
        "--back-to-back",
        action="store_true",
        help="let calls overlap; --against decides for itself",
    )
    add("--seed", type=int, default=1)
    arguments = parser.parse_args()
    inputs = [Path(arguments.shapes), arguments.against]
    check_device_and_outputs(parser, arguments.device, {"result": arguments.out}, inputs)
    if arguments.shapes == "-" and sys.stdin.isatty():
        parser.error("name a file of shapes, or pipe 'gemmscope shapes SOURCE' into this")
    return arguments


def run(arguments: argparse.Namespace) -> int:
    source = sys.stdin.fileno() if arguments.shapes == "-" else arguments.shapes
    with open(source, encoding="utf-8-sig", errors="replace", newline="") as lines:
        problems = read_problems(lines, arguments.precision)
    theirs, fastest = fastest_rows(arguments.against) if arguments.against else ({}, {})
    context = load_torch()
    back_to_back = theirs["call_spacing"] == "back-to-back" if theirs else arguments.back_to_back
    device = Device(arguments.device, back_to_back)
    if theirs:
        check_same_device(arguments.against, theirs, device)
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
