"""A GEMM's data in PyTorch, and the check of its result."""

import math
from collections.abc import Callable

from torch_harness import MOST_CALLS, Device, Tensor, torch
from torch_problems import FORMATS, Problem

Product = Callable[[Tensor, Tensor], Tensor]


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
