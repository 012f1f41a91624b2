"""The speed targets: a figure that must hold, and a goal."""

from collections.abc import Callable
from dataclasses import dataclass

from runs import OURS, OURS_PACKED_OR_NOT, VENDOR, Card, mean
from shapes import EXPERT_TOKENS


@dataclass(frozen=True)
class Target:
    title: str
    must: float
    goal: float
    figure: Callable[[Card], float]

    def line(self, card: Card) -> str:
        try:
            value = self.figure(card)
        except KeyError:
            return f"{'not run':>23}  {self.title}"
        state = "under" if value < self.must else "goal" if value >= self.goal else ""
        return f"{self.must:4.2f} {self.goal:4.2f} {value:6.3f} {state:6}  {self.title}"


def in_16_bits(card: Card, case: str, kernel: str = OURS) -> list[float]:
    return [
        x for name in ("fp16", "bf16") for x in card["study"].ratios(case, name, kernel).values()
    ]


def dram_share(card: Card) -> float:
    rows = card["study"].best("layer1", "bf16", OURS_PACKED_OR_NOT).values()
    least = min(row["gbps"] for row in rows if row["m"] <= 64)
    return float(least / card["study"].context["ceilings"]["dram_gbps"])


def layer_1(
    precision: str,
    batches: tuple[int, ...],
    must: float,
    goal: float,
    run: str,
    kernel: str = OURS_PACKED_OR_NOT,
    over: str = "bf16",
) -> Target:
    def worst(card: Card) -> float:
        ratios = card[run].ratios("layer1", precision, kernel, over)
        return min(ratios[f"{batch}x8192x27648"] for batch in batches)

    return Target(
        f"Layer 1, {kernel} in {precision} over {over}, worst of {batches}", must, goal, worst
    )


def layer_1_mean(precision: str) -> Target:
    return Target(
        f"Layer 1 in {precision}",
        0.92,
        1.05,
        lambda c: mean(c["study"].ratios("layer1", precision).values()),
    )


def layer_2_mean(precision: str) -> Target:
    return Target(
        f"Layer 2 in {precision} over bf16",
        1.3,
        2.2,
        lambda c: mean(c["study"].ratios("layer2", precision, over="bf16").values()),
    )


def decoders(
    precision: str, kernel: str, rows: tuple[int, ...], must: float, goal: float
) -> Target:
    def figure(card: Card) -> float:
        ratios = card.decoder_ratios(precision, kernel)
        return mean(ratio for count in rows for ratio in ratios[count].values())

    return Target(f"Decoder layers, {kernel} in {precision}, at {rows} rows", must, goal, figure)


def job(workload: str, must: float, goal: float) -> Target:
    return Target(workload, must, goal, lambda card: mean(card.job_ratios(workload)))


def experts(precision: str, over: str, counts: tuple[int, ...], must: float, goal: float) -> Target:
    def figure(card: Card) -> float:
        return mean(x for tokens in counts for x in card.expert_ratios(tokens, precision, over))

    return Target(
        f"Experts in {precision} over {over} in bf16, {counts} tokens", must, goal, figure
    )


def blocks(counts: tuple[int, ...], must: float, goal: float) -> Target:
    def figure(card: Card) -> float:
        return mean(ratio for rows in counts for ratio in card.block_ratios(rows))

    return Target(f"fp8-block at {counts} rows", must, goal, figure)


def over_torch(card: Card, run: str, batch: str) -> float:
    return card.torch_us(run, batch) / card.step_us(run, batch)


def mma(run: str, title: str) -> Target:
    return Target(title, 0.85, 0.93, lambda c: min(c.mma_share(run, p) for p in ("fp16", "bf16")))


def sparse(batch: int) -> Target:
    def figure(card: Card) -> float:
        return card["sparse"].ratios("layer1", "bf16-sparse", "wgmma")[f"{batch}x8192x27648"]

    return Target(f"2:4 over cuSPARSELt at batch {batch}", 1.0, 1.3, figure)


def solver(run: str, size: str, must: float, goal: float) -> Target:
    def figure(card: Card) -> float:
        return float(card[run].best("solve", "fp16")[size]["speedup"])

    return Target(f"The solver over the best of cuSOLVER, {run} at {size}", must, goal, figure)


TARGETS = (
    Target("Layer 1 in 16 bits", 0.98, 1.05, lambda c: mean(in_16_bits(c, "layer1"))),
    Target("Its worst batch", 0.92, 1.00, lambda c: min(in_16_bits(c, "layer1"))),
    Target("Its least share of the DRAM ceiling in bf16, to batch 64", 0.92, 0.98, dram_share),
    Target(
        "Layer 2 in 16 bits",
        1.3,
        1.8,
        lambda c: mean(c.narrow_ratios("fp16") + c.narrow_ratios("bf16")),
    ),
    Target("fused on the MLP", 1.00, 1.07, lambda c: mean(in_16_bits(c, "mlp", "fused"))),
    layer_1("bf16", (16,), 0.90, 1.02, "study", "mma"),
    layer_1("bf16", (4096,), 0.55, 0.70, "study", "mma"),
    Target("mma on layer 2", 1.1, 1.6, lambda c: mean(in_16_bits(c, "layer2", "mma"))),
    layer_1("fp32-split", (512, 1024, 4096), 2.5, 4.2, "study", over="fp32"),
    *map(layer_1_mean, ("tf32", "fp8", "int8")),
    *map(layer_2_mean, ("fp8", "int8")),
    layer_1("w8a16", (1, 16), 1.6, 1.95, "formats"),
    layer_1("w4a16", (1, 16), 2.6, 3.6, "formats"),
    layer_1("bf16-sparse", (16,), 1.4, 1.75, "formats"),
    layer_1("bf16-sparse", (4096,), 1.1, 1.5, "formats"),
    decoders("bf16", OURS_PACKED_OR_NOT, (1, 8, 16), 1.10, 1.20),
    decoders("bf16", OURS_PACKED_OR_NOT, (32, 64), 1.04, 1.15),
    decoders("bf16", OURS, (128, 256, 512), 1.00, 1.06),
    decoders("bf16-lossless", OURS_PACKED_OR_NOT, (1, 8, 16), 1.28, 1.50),
    decoders("bf16-lossless", OURS_PACKED_OR_NOT, (32, 64), 1.12, 1.35),
    decoders("bf16-lossless", OURS_PACKED_OR_NOT, (2048,), 0.80, 0.97),
    Target(
        "The 8B layer in w4a16, at 1 to 16 rows",
        2.4,
        3.2,
        lambda c: mean(
            c.decoder_ratios("w4a16", OURS_PACKED_OR_NOT)[rows]["8B"] for rows in (1, 8, 16)
        ),
    ),
    Target("Other shapes", 1.00, 1.08, lambda c: mean(c["shapes"].ratios("gemm", "bf16").values())),
    Target(
        "The worst of them", 0.90, 0.97, lambda c: min(c["shapes"].ratios("gemm", "bf16").values())
    ),
    Target(
        "The worst tall shape", 0.7, 1.0, lambda c: min(c["tall"].ratios("gemm", "fp32").values())
    ),
    job("Backward GEMMs", 0.96, 1.02),
    job("SwiGLU", 1.06, 1.18),
    job("Bias and GELU", 1.00, 1.12),
    job("An odd vocabulary", 3, 6),
    job("Batches", 1.2, 2.2),
    experts("bf16", VENDOR, (8, 64, 512), 1.20, 1.55),
    experts("bf16", VENDOR, (2048, 8192), 1.03, 1.20),
    Target(
        "Their share of the DRAM ceiling at 64 tokens",
        0.75,
        0.92,
        lambda c: mean(c.expert_dram_shares(64)),
    ),
    experts("fp8-block", OURS, EXPERT_TOKENS, 1.45, 1.85),
    experts("mxfp4", OURS, (8, 64), 2.2, 3.3),
    blocks((16, 128), 1.20, 1.80),
    blocks((4096,), 0.97, 1.12),
    mma("mma", "mma over the rate of mma.sync, worse of fp16 and bf16"),
    mma("mma-99kb", "The same with 99 KB of shared memory"),
    *map(sparse, (16, 512, 4096)),
    Target(
        "A training step in bf16 over compiled PyTorch's",
        1.42,
        1.7,
        lambda c: mean(over_torch(c, "train", batch) for batch in ("512", "4096")),
    ),
    Target("The same with 50 layers", 1.10, 1.35, lambda c: over_torch(c, "train-deep", "4096")),
    Target(
        "That step in FP8 over bf16",
        1.2,
        1.5,
        lambda c: c.step_us("train-deep", "4096") / c.step_us("train-deep", "4096", "fp8"),
    ),
    solver("solve", "32768", 4, 6),
    solver("solve-16", "32768", 3, 5),
    solver("solve-geometric", "16384_cond1e6", 0.8, 1.2),
    solver("fit", "20000_fit", 1.75, 3),
)


def report(card: Card) -> str:
    return "\n".join(["must goal  ratio", *(target.line(card) for target in TARGETS)])
