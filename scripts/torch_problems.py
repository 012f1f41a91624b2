"""The GEMMs that torch_rival.py times: their formats, and reading a list of them."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass

from torch_harness import LONGEST_SIDE, InputError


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
