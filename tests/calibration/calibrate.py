"""Runs one build in many processes, and counts the gate's false alarms and catches.

Plain and slowed runs take turns. A slowed run has one row 5% slower and another 2% slower; the gate
judges each row apart, so one process serves both. The result files stay in FOLDER.
"""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# The percentage by which a row is slowed, and the threshold under which it should be caught.
TRIALS = ((5, 3), (2, 1))


@dataclass
class Workload:
    arguments: list[str]
    slowed: list[str]  # A row for each trial, long enough that one more launch is less than that.


WORKLOADS = {
    # Bound by compute, memory and the launch: 24 rows on Hopper.
    "cuda": Workload(
        ["2048x2048x4096", "16x4096x2048", "256x256x256", "--precision=fp32,bf16"]
        + ["--kernel=simt,mma,wgmma,cublas,cublaslt"],
        ["gemm/2048x2048x4096/bf16/mma", "gemm/2048x2048x4096/bf16/simt"],
    ),
    "cpu": Workload(
        [f"{16 * step}x256x256" for step in range(1, 21)] + ["--precision=fp32"],
        ["gemm/320x256x256/fp32/onednn", "gemm/304x256x256/fp32/onednn"],
    ),
}


def program(name: str) -> str:
    return str(Path(os.environ["GEMMSCOPE_BINARY_DIR"]) / name)


def measure(folder: Path, device: str, rounds: int, seconds: float) -> None:
    workload = WORKLOADS[device]
    slow = " ".join(f"{row} {trial[0]}" for row, trial in zip(workload.slowed, TRIALS))
    start = time.monotonic()
    for step in range(2 * rounds + 1):
        kind, name = (("plain", "gemmscope"), ("slowed", "gemmscope_slowed"))[step % 2]
        out = folder / f"{kind}-{step // 2:03}.json"
        done = subprocess.run(
            [program(name), "gemm", *workload.arguments, f"--device={device}", f"--out={out}"],
            env=os.environ | {"GEMMSCOPE_SLOW": slow},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"{done.stderr}{name} ended with status {done.returncode}")
        spent = time.monotonic() - start
        print(f"{out.name} after {spent:.0f} s", file=sys.stderr)
        if kind == "plain" and 0 < step < 2 * rounds and spent * (step + 3) / (step + 1) > seconds:
            print(f"stopping, since another round would pass {seconds:g} s", file=sys.stderr)
            return


@dataclass
class Row:
    log_time: float
    error: float  # Of `log_time`, as the gate estimates it from the samples.
    label: str


def read_rows(path: Path) -> dict[str, Row]:
    samples: dict[str, list[float]] = {}
    rows = {}
    for entry in json.loads(path.read_text())["benchmarks"]:
        name = entry["run_name"].removesuffix("/manual_time")
        if entry["run_type"] == "iteration":
            samples.setdefault(name, []).append(math.log(entry["real_time"]))
        elif entry["aggregate_name"] == "median":
            low, _, high = statistics.quantiles(samples[name], method="inclusive")
            error = (high - low) / 1.349 * math.sqrt(math.pi / 2 / len(samples[name]))
            rows[name] = Row(math.log(entry["real_time"]), error, entry.get("label", ""))
    return rows


def print_noise(runs: list[dict[str, Row]]) -> None:
    print("A row's change between two plain runs. total: its standard deviation; within: the part")
    print("that the samples show; floor: the rest; worst: the greatest change.\n")
    print(f"{'row':40}{'us':>9}{'total':>8}{'within':>8}{'floor':>8}{'worst':>8}  configurations")
    floors = []
    for name in runs[0]:
        rows = [run[name] for run in runs if name in run]
        logs = [row.log_time for row in rows]
        total = math.sqrt(2 * statistics.variance(logs))
        within = math.sqrt(2 * statistics.fmean(row.error**2 for row in rows))
        floors.append(math.sqrt(max(0, total**2 - within**2)))
        shares = (total, within, floors[-1], math.expm1(max(logs) - min(logs)))
        print(
            f"{name:40}{math.exp(statistics.median(logs)):9.2f}"
            + "".join(f"{share:8.2%}" for share in shares)
            + f"  {len({row.label for row in rows})}"
        )
    tail = statistics.quantiles(floors, n=10, method="inclusive")[-1]
    print(
        f"\nFloor of {len(floors)} rows in {len(runs)} runs: median "
        f"{statistics.median(floors):.2%}, 90th percentile {tail:.2%}, greatest {max(floors):.2%}"
    )


def findings(base: Path, new: Path, options: list[str]) -> tuple[bool, set[str]]:
    """Whether the gate fails, and the rows that it calls slower."""
    command = [program("gemmscope"), "compare", str(base), str(new), "--verbose", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    lines = [line.split() for line in done.stdout.splitlines()]
    return done.returncode == 1, {words[0] for words in lines if words[-1:] == ["slower"]}


def judge(folder: Path, options: list[str]) -> None:
    plain = sorted(folder.glob("plain-*.json"))
    slowed = sorted(folder.glob("slowed-*.json"))
    if len(plain) < 2 or not slowed:
        sys.exit(f"{folder} holds no calibration")
    context = json.loads(plain[0].read_text())["context"]
    rows = {path: read_rows(path) for path in plain + slowed}
    print(f"{context['device']}, {context['date']}\n")
    print_noise([rows[path] for path in plain])

    for name, (percent, threshold) in zip(WORKLOADS[context["backend"]].slowed, TRIALS):
        flags = [f"--threshold={threshold}", *options]
        alarms = {pair: findings(*pair, flags) for pair in itertools.permutations(plain, 2)}
        in_turn = [alarms[pair][0] for pair in itertools.pairwise(plain)]
        blamed = sorted(set().union(*(slower for _, slower in alarms.values())))
        print(f"\nWith {' '.join(flags)}")
        print(
            f"  False alarms: {sum(in_turn)} in {len(in_turn)} comparisons of successive runs; "
            f"{sum(failed for failed, _ in alarms.values())} in all {len(alarms)} pairs"
        )
        if blamed:
            print(f"  Blamed: {', '.join(blamed)}")
        if name not in rows[plain[0]]:
            print(f"  {name} does not run on this device, so nothing was slowed")
            continue
        pairs = list(zip(plain, slowed))
        caught = sum(name in findings(*pair, flags)[1] for pair in pairs)
        changes = [math.expm1(rows[b][name].log_time - rows[a][name].log_time) for a, b in pairs]
        print(f"  Caught: {caught} in {len(pairs)}, of {name} slowed by {percent}%")
        print(
            f"  That slowdown as measured: median {statistics.median(changes):.2%}, "
            f"from {min(changes):.2%} to {max(changes):.2%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/calibrate-gate", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--device", choices=WORKLOADS, default="cuda")
    parser.add_argument("--rounds", type=int, default=20, help="comparisons (default 20)")
    parser.add_argument("--seconds", type=float, default=170, help="time limit (default 170)")
    parser.add_argument("--judge", action="store_true", help="measure nothing: judge FOLDER again")
    parser.add_argument("--noise-floor", metavar="PERCENT", help="for gemmscope compare")
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    if not arguments.judge:
        if arguments.rounds < 1:
            parser.error("--rounds must be at least 1")
        if any(folder.glob("plain-*.json")):
            parser.error(f"{folder} holds a calibration: add --judge, or name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        measure(folder, arguments.device, arguments.rounds, arguments.seconds)
    judge(folder, [f"--noise-floor={arguments.noise_floor}"] if arguments.noise_floor else [])


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
