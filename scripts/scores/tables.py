"""The manual's tables of figures, by the names that mark their places."""

import csv
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from runs import OURS, OURS_PACKED_OR_NOT, TORCH, VENDOR, Card, Run, mean
from shapes import BLOCK_LAYERS, BLOCK_ROWS, DECODER_LAYERS, EXPERT_TOKENS, JOBS

Lines = Iterable[Sequence[str]]
LAYER_1 = "{}x8192x27648"

# A case's lines: the precision, the kernel, and any other precision whose vendor it is against.
LINES = {
    "layer1": "fp32 vendor, fp32 simt, fp32-split wgmma fp32, tf32 vendor, tf32 wgmma, "
    "fp16 vendor, fp16 mma, fp16 wgmma, bf16 vendor, bf16 mma, bf16 wgmma, fp8 vendor, fp8 wgmma, "
    "int8 vendor, int8 wgmma",
    "mlp": "fp32 vendor, fp32 simt, fp32-split wgmma fp32, fp16 vendor, fp16 fused, bf16 vendor, "
    "bf16 wgmma, bf16 fused, fp8 vendor, fp8 wgmma, int8 vendor, int8 wgmma",
}


def table(heading: Sequence[str], lines: Lines, names: int = 1) -> str:
    """The first `names` columns hold words, and the others figures."""
    text = [f"| {' | '.join(line)} |" for line in (heading, *lines)]
    return "\n".join([text[0], "|---" * names + "|--:" * (len(heading) - names) + "|", *text[1:]])


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def figure(value: float) -> str:
    """Three digits, or all of those before the point."""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def error(value: float) -> str:
    return f"{value:.1e}".replace("e-0", "e-")


def batches(run: Run, case: str) -> list[str]:
    return [f"{row['m']:.0f}" for row in run.best(case, "bf16").values()]


def headline(card: Card) -> str:
    lines = []
    for precision, kernel, title in (
        ("fp32", "simt", "CUDA cores, our `simt`"),
        ("fp16", "simt", "CUDA cores, our `simt`"),
        ("fp16", "cublas", "Tensor Cores, cublasGemmEx"),
        ("bf16", "cublas", "Tensor Cores, cublasGemmEx"),
        ("bf16", "wgmma", "Tensor Cores, our `wgmma`"),
        ("fp32-split", "wgmma", "Tensor Cores, our `wgmma`"),
        ("int8", "wgmma", "Tensor Cores, our `wgmma`"),
    ):
        row = card["study"].best("layer1", precision, kernel)[LAYER_1.format(512)]
        speed = [figure(row["real_time"]), figure(row["speedup"]), f"{row['compute_sol_pct']:.0f}%"]
        lines.append([precision, title, *speed, error(row["mse"]), error(row["rel_error"])])
    heading = [
        "Precision",
        "Runs on",
        "µs",
        "Speedup, without the cast",
        "Of peak",
        "MSE",
        "Relative error",
    ]
    return table(heading, lines, names=2)


def gains(card: Card) -> str:
    study, lines = card["study"], []
    for case, title in (("layer1", "Layer 1"), ("layer2", "Layer 2")):
        fp32, control = (study.times(case, name, "simt") for name in ("fp32", "fp16"))
        tensor = study.times(case, "fp16", "cublas")
        lines += [
            [f"{title} in FP32 on CUDA cores, µs", *map(figure, fp32.values())],
            ["Gain from FP16, on CUDA cores", *(ratio(fp32[at] / control[at]) for at in fp32)],
            ["Further gain from cublasGemmEx", *(ratio(control[at] / tensor[at]) for at in fp32)],
        ]
    return table(["Batch", *batches(study, "layer1")], lines)


def against_vendor(card: Card, case: str) -> str:
    study, lines = card["study"], []
    for line in LINES[case].split(", "):
        precision, kernel, *over = line.split()
        if kernel == VENDOR:
            times = study.times(case, precision, VENDOR).values()
            lines.append([f"cuBLAS in {precision}, µs", *map(figure, times), ""])
        else:
            ratios = study.ratios(case, precision, kernel, *over).values()
            title = f"`{kernel}` in {precision}" + "".join(f", against {other}" for other in over)
            lines.append([title, *map(ratio, ratios), ratio(mean(ratios))])
    return table(["Batch", *batches(study, case), "Mean"], lines)


def layer_2(card: Card) -> str:
    lines = []
    for precision in ("fp32", "tf32", "fp16", "bf16", "fp8", "int8"):
        times, ratios = card.narrow_vendor(precision).values(), card.narrow_ratios(precision)
        lines.append([f"cuBLAS in {precision}, µs", *map(figure, times), ""])
        lines.append([f"Our best in {precision}", *map(ratio, ratios), ratio(mean(ratios))])
    return table(["Batch", *batches(card["narrow"], "gemm"), "Mean"], lines)


def packed_formats(card: Card) -> str:
    run, lines = card["formats"], []
    for precision in ("bf16", "bf16-lossless", "w8a16", "bf16-sparse", "w4a16"):
        ratios = run.ratios("layer1", precision, OURS_PACKED_OR_NOT, over="bf16").values()
        lines.append([f"Our best in {precision}", *map(ratio, ratios)])
    return table(["Batch", *batches(run, "layer1")], lines)


def decoders(card: Card) -> str:
    counts = list(card.decoder_ratios("bf16", OURS))
    lines = []
    for title, precision, kernel in (
        ("bf16, W as it lies", "bf16", OURS),
        ("bf16, W packed or not", "bf16", OURS_PACKED_OR_NOT),
        ("bf16-lossless", "bf16-lossless", OURS_PACKED_OR_NOT),
        ("w4a16", "w4a16", OURS_PACKED_OR_NOT),
    ):
        by_rows = card.decoder_ratios(precision, kernel)
        means = {rows: mean(layers.values()) for rows, layers in by_rows.items()}
        lines.append([title, *(ratio(means.get(rows)) for rows in counts)])
    return table(["Rows", *map(str, counts)], lines)


def chains(card: Card) -> str:
    counts, lines = ("1", "8", "128", "512"), []
    found = {line["list"]: line for line in csv.DictReader(card.text("chains.csv").splitlines())}
    for layer in DECODER_LAYERS:
        pairs = [found[f"{layer} at {rows}"] for rows in counts]
        lines.append([layer, *(f"{pair['rows_ratio']} / {pair['chain_ratio']}" for pair in pairs)])
    return table(["Rows", *counts], lines)


def shapes(card: Card) -> str:
    squares: dict[str, float] = {}
    layers: dict[str, dict[str, float]] = {}
    for shape, value in card["shapes"].ratios("gemm", "bf16").items():
        m, n, k = shape.split("x")
        (squares if m == n == k else layers.setdefault(f"`{n}x{k}`", {}))[m] = value
    ratios = [value for cells in layers.values() for value in cells.values()]
    by_layer = [[layer, *map(ratio, cells.values())] for layer, cells in layers.items()]
    summary = (
        f"We lose on {sum(value < 1 for value in ratios)} of these {len(ratios)} shapes. "
        f"The mean ratio is {mean(ratios):.2f}, and the worst {min(ratios):.2f}."
    )
    return "\n\n".join(
        [
            summary,
            table(["Rows", *next(iter(layers.values()))], by_layer),
            table(["Side of a square", *squares], [["Ratio", *map(ratio, squares.values())]]),
        ]
    )


def jobs(card: Card) -> str:
    lines = []
    for workload, gemms in JOBS.items():
        ratios = card.job_ratios(workload)
        figures = (mean(ratios), min(ratios), max(ratios))
        lines.append([workload, str(len(gemms)), *map(ratio, figures)])
    return table(["", "Shapes", "Mean", "Worst", "Best"], lines)


def experts(card: Card) -> str:
    def line(title: str, figures: Callable[[int], list[float]], counts: int = 5) -> list[str]:
        cells = [ratio(mean(figures(tokens))) for tokens in EXPERT_TOKENS[:counts]]
        return [title, *cells, *[""] * (len(EXPERT_TOKENS) - counts)]

    lines = [
        line("bf16, against the fastest rival", card.expert_ratios),
        line("bf16, against `torch._grouped_mm`", lambda at: card.expert_ratios(at, over=TORCH)),
        line("bf16, as a share of the DRAM ceiling", card.expert_dram_shares),
        line("fp8-block, against our bf16", lambda at: card.expert_ratios(at, "fp8-block", OURS)),
        line("mxfp4, against our bf16", lambda at: card.expert_ratios(at, "mxfp4", OURS), 2),
    ]
    return table(["Tokens", *map(str, EXPERT_TOKENS)], lines)


def blocks(card: Card) -> str:
    lines = [[f"{rows} rows", *map(ratio, card.block_ratios(rows))] for rows in BLOCK_ROWS]
    return table(["N x K", *(f"`{sides}`" for sides in BLOCK_LAYERS)], lines)


def crossovers(card: Card) -> str:
    found = card["crossover"].context
    questions = ("bf16_pays", "fp32_compute_bound", "bf16_compute_bound")
    sweeps = {"layer1": "Layer 1, by batch", "layer2": "Layer 2", "square": "Squares, by side"}
    lines = [
        [title, *(found[f"crossover_{sweep}_{question}"] for question in questions)]
        for sweep, title in sweeps.items()
    ]
    heading = ["", "bf16 beats fp32", "fp32 is bound by compute", "bf16 is bound by compute"]
    return table(heading, lines, names=4)


def predictions(card: Card) -> str:
    run = card["predictions"]
    rows = {name: found["512"][0] for (_, name), found in run.rows.items()}
    rows |= {row["name"].split("/")[2] + ", emulated": row for row in run.file["untimed"]}
    lines = [
        [name, error(row["rel_error"]), f"{row['top1_pct']:.1f}%", f"{row['agree_pct']:.1f}%"]
        for name, row in rows.items()
    ]
    return table(["Precision", "Relative error", "Top-1", "Agrees with FP32"], lines)


def energy(card: Card) -> str:
    lines = []
    for precision in ("fp32", "bf16"):
        rows = card["energy"].best("mlp", precision).values()
        cells = [(figure(1e3 * row["joules_per_image"]), figure(row["watts"])) for row in rows]
        lines.append([precision, *(cell for pair in cells for cell in pair)])
    return table(["", "Batch 1: mJ an image", "Watts", "Batch 512: mJ an image", "Watts"], lines)


def pipeline(card: Card) -> str:
    by_batch = card["study"].rows["pipeline", "bf16"]
    lines = [
        [batch, *(figure(row["real_time"]) for row in rows), figure(rows[1]["kernel_us"])]
        for batch, rows in by_batch.items()
    ]
    return table(
        ["Batch", *(f"`{row['kernel']}`" for row in by_batch["1"]), "Kernels alone"], lines
    )


def ladder(card: Card) -> str:
    def time_us(precision: str, kernel: str) -> str:
        us = card["study"].times("layer1", precision, kernel).get(LAYER_1.format(256))
        return "" if us is None else figure(us)

    kernels = ("naive", "tiled", "simt", "mma", "wgmma")
    lines = [[f"{name}, µs", *(time_us(name, one) for one in kernels)] for name in ("fp32", "fp16")]
    return table(["", *(f"`{kernel}`" for kernel in kernels)], lines)


def mma(card: Card) -> str:
    lines = [
        [title, *(f"{card.mma_share(run, name):.1%}" for name in ("bf16", "fp16"))]
        for run, title in (("mma", "All of it"), ("mma-99kb", "99 KB"))
    ]
    return table(["Shared memory", "bf16", "fp16"], lines)


def sparse(card: Card) -> str:
    ours, theirs = (card["sparse"].times("layer1", "bf16-sparse", who) for who in ("wgmma", VENDOR))
    lines = [
        [size.split("x")[0], figure(us), figure(theirs[size]), ratio(theirs[size] / us)]
        for size, us in ours.items()
    ]
    return table(["Batch", "Our `wgmma`, µs", "cuSPARSELt, µs", "Its time over ours"], lines, 0)


def training(card: Card) -> str:
    lines = []
    for run, title in (("train", "One layer of 8192"), ("train-deep", "50 layers of 4000")):
        for batch, bf16 in card[run].times("train", "bf16", "fused").items():
            torch, fp8 = card.torch_us(run, batch), card.step_us(run, batch, "fp8")
            times = (figure(us / 1e3) for us in (torch, bf16, fp8))
            lines.append([title, batch, *times, ratio(torch / bf16), ratio(bf16 / fp8)])
    heading = ["Network", "Batch", "PyTorch", "bf16", "fp8", "PyTorch over bf16", "bf16 over fp8"]
    return table(heading, lines)


def training_gains(card: Card) -> str:
    lines = []
    for batch in ("512", "4096"):
        times = [card.torch_us("train", batch)]
        times += [
            card["train"].times("train", "bf16", kernel)[batch]
            for kernel in ("cublaslt", "wgmma", "fused")
        ]
        lines.append([batch, *(f"{(old - new) / 1e3:.2f}" for old, new in pairwise(times))])
    heading = [
        "Batch",
        "Our Adam, casts and loss",
        "Our GEMMs in place of cuBLASLt's",
        "Adam as a GEMM's epilogue",
    ]
    return table(heading, lines, 0)


def deep_training(card: Card) -> str:
    lines = []
    for (_, precision), by_batch in card["train-deep"].rows.items():
        (row,) = by_batch["4096"]
        costs = (row["real_time"] / 1e3, row["speedup"], row["joules"], row["peak_bytes"] / 2**30)
        lines.append(
            [precision, f"`{row['kernel']}`", *map(figure, costs), error(row["rel_error"])]
        )
    return table(["Precision", "Kernel", "ms", "Speedup", "Joules", "GiB", "`error`"], lines, 2)


def deep_memory(card: Card) -> str:
    lines = []
    for run, option in (("checkpoint", "--checkpoint"), ("accumulate", "--accumulate 4")):
        (row,) = card[f"train-{run}"].best("train", "bf16").values()
        costs = (row["real_time"] / 1e3, row["peak_bytes"] / 2**30)
        lines.append([f"`{option}`", f"`{row['kernel']}`", *map(figure, costs)])
    return table(["Option", "Kernel", "ms", "GiB"], lines, 2)


def solver(card: Card) -> str:
    lines = []
    for run, size, options in (
        ("solve", "32768", "32768"),
        ("solve-16", "32768", "32768 --nrhs 16"),
        ("solve-fp32", "16384", "16384 --target fp32"),
        ("solve-geometric", "16384_cond1e6", "16384 --spectrum geometric --cond 1e6"),
        ("solve-geometric", "16384_cond1e10", "16384 --spectrum geometric --cond 1e10"),
    ):
        ours = card[run].best("solve", "fp16")[size]
        rivals = (("fp64", "cusolver"), ("fp16", "cusolver-irs"))
        times = [ours["real_time"], *(card[run].times("solve", *rival)[size] for rival in rivals)]
        cells = (figure(us / 1e3) for us in times)
        lines.append([f"`--n {options}`", *cells, ratio(ours["speedup"])])
    return table(["`gemmscope solve`", "Ours", "Cholesky", "`cusolver-irs`", "Ratio"], lines)


TABLES: dict[str, Callable[[Card], str]] = {
    "headline": headline,
    "gains": gains,
    "layer1": lambda card: against_vendor(card, "layer1"),
    "layer2": layer_2,
    "mlp": lambda card: against_vendor(card, "mlp"),
    "packed formats": packed_formats,
    "decoders": decoders,
    "chains": chains,
    "shapes": shapes,
    "jobs": jobs,
    "experts": experts,
    "blocks": blocks,
    "crossovers": crossovers,
    "predictions": predictions,
    "energy": energy,
    "pipeline": pipeline,
    "ladder": ladder,
    "mma": mma,
    "sparse": sparse,
    "training": training,
    "training gains": training_gains,
    "deep training": deep_training,
    "deep memory": deep_memory,
    "solver": solver,
}
