"""Usage: shapes.py RUN

Prints the shapes of one of the scoreboard's runs, as a list that `gemmscope gemm` reads.
"""

import sys

Workloads = dict[str, list[str]]

# N x K of QKV, O, gate and up, and down.
DECODER_LAYERS = {
    "8B": ("6144x4096", "4096x4096", "28672x4096", "4096x14336"),
    "1B": ("3072x2048", "2048x2048", "16384x2048", "2048x8192"),
    "70B": ("1280x8192", "8192x1024", "7168x8192", "8192x3584"),
}
DECODER_ROWS = (1, 8, 16, 32, 64, 128, 256, 512, 2048)

# N x K, the experts, and how many of them each token goes to.
EXPERT_LAYERS = (
    ("1536x2048", 128, 8),
    ("2048x768", 128, 8),
    ("28672x4096", 8, 2),
    ("5760x2880", 32, 4),
)
EXPERT_TOKENS = (8, 64, 512, 2048, 8192)

BLOCK_LAYERS = ("2176x7168", "24576x1536", "7168x16384", "4096x7168", "7168x2048")
BLOCK_ROWS = (16, 128, 4096)


def backward(rows: int, sides: str) -> list[str]:
    n, k = sides.split("x")
    return [f"{rows}x{k}x{n}_nn", f"{n}x{k}x{rows}_tn"]


def experts(tokens: int) -> list[str]:
    return [f"{tokens * top_k}x{sides}_e{count}" for sides, count, top_k in EXPERT_LAYERS]


def blocks(rows: int) -> list[str]:
    return [f"{rows}x{sides}" for sides in BLOCK_LAYERS]


JOBS: Workloads = {
    "Backward GEMMs": [
        shape
        for sides in DECODER_LAYERS["8B"] + DECODER_LAYERS["1B"]
        for shape in backward(4096, sides)
    ],
    "SwiGLU": [
        f"{rows}x{sides}_swiglu"
        for sides in ("28672x4096", "16384x2048", "6144x1024")
        for rows in (512, 4096)
    ],
    "Bias and GELU": ["12608x3072x768_bias_gelu", "4096x6144x1536_bias_gelu"],
    "A residual": [
        f"{rows}x{sides}_add" for sides in ("4096x4096", "4096x14336") for rows in (512, 4096)
    ],
    "Gradients added in FP32": [
        f"{sides}x2048_tn_add_outfp32" for sides in ("4096x4096", "2048x8192")
    ],
    "An odd vocabulary": ["4096x50257x768", *backward(4096, "50257x768")],
    "Batches": ["197x197x64_b768", "197x64x197_b768_nn", "512x512x512_b64"],
}

OTHER_SQUARES = (256, 400, 512, 1024, 1408, 2048, 3072, 4096, 8192)
OTHER_LAYERS = [
    "12288x4096",
    "4096x11008",
    "4096x14336",
    "5120x5120",
    "13824x5120",
    "1024x8192",
    "28672x8192",
]
OTHER_ROWS = (1, 27, 111, 300, 513, 999, 2047, 8192)

RUNS: dict[str, Workloads] = {
    "decoders": {
        f"{layer} at {rows}": [f"{rows}x{sides}" for sides in gemms]
        for layer, gemms in DECODER_LAYERS.items()
        for rows in DECODER_ROWS
    },
    "narrow": {
        "Layer 2": [
            f"{m}x{n}x8192" for m in (1, 16, 64, 128, 256, 512, 1024, 4096) for n in (10, 16)
        ]
    },
    "shapes": {
        "Squares": [f"{side}x{side}x{side}" for side in OTHER_SQUARES],
        "Layers": [f"{rows}x{sides}" for sides in OTHER_LAYERS for rows in OTHER_ROWS],
    },
    "tall": {"Tall": ["9530399x4x4", "134217728x1x16", "2000003x24x40", "300001x30x300"]},
    "jobs": JOBS,
    "experts": {f"{tokens} tokens": experts(tokens) for tokens in EXPERT_TOKENS},
    "blocks": {f"{rows} rows": blocks(rows) for rows in BLOCK_ROWS},
}

if __name__ == "__main__":
    print("workload,shape")
    for workload, shapes in RUNS[sys.argv[1]].items():
        print(*(f"{workload},{shape}" for shape in shapes), sep="\n")
