"""What the PyTorch scripts share: loading it fairly, timing on a device, options and exit status."""

import argparse
import gc
import importlib
import json
import logging
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


class LateTorch:
    """PyTorch, imported at its first use. The input is read, and the environment cleared, before."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("torch"), name)


torch: Any = LateTorch()
Tensor = Any
Json = dict[str, Any]

LONGEST_SIDE = 2**30
MOST_CALLS = 256
SAMPLES = 9
WARM_UP_SECONDS = 0.3
LONGEST_REST_SECONDS = 0.02

# Each of these can make a library multiply in another precision than the one that a row names.
OVERRIDES = (
    "NVIDIA_TF32_OVERRIDE",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TRITON_F32_DEFAULT",
    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
    "CUBLAS_EMULATION_STRATEGY",
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
)


class InputError(Exception):
    """Bad usage or input."""


def say(message: str) -> None:
    print(f"{Path(sys.argv[0]).stem}: {message}", file=sys.stderr, flush=True)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def cpu_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().strip("K\n")) << 10 for size in sizes), default=32 << 20)


class Device:
    def __init__(self, name: str, back_to_back: bool = False) -> None:
        if name == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
            if name == "cpu":
                say("PyTorch finds no GPU, so this runs on the CPU")
        self.name = name
        self.is_gpu = name != "cpu"
        if self.is_gpu:
            index = int(name.partition(":")[2] or 0)
            if index >= torch.cuda.device_count():
                raise InputError(f"PyTorch finds no device {name}")
            torch.cuda.set_device(index)
            card = torch.cuda.get_device_properties(index)
            self.stream = torch.cuda.Stream()
            self.cache_bytes: int = card.L2_cache_size
            self.context: Json = {
                "device": card.name,
                "backend": "cuda",
                "instruction_set": f"sm_{card.major}{card.minor}",
                "device_cores": card.multi_processor_count,
                "device_memory_bytes": card.total_memory,
                "cuda_version": torch.version.cuda,
            }
            if hasattr(card, "uuid"):
                self.context["device_uuid"] = f"GPU-{card.uuid}"
        else:
            self.cache_bytes = cpu_cache_bytes()
            self.context = {
                "device": cpu_name(),
                "backend": "cpu",
                "instruction_set": torch.backends.cpu.get_cpu_capability(),
                "device_cores": torch.get_num_threads(),
                "device_memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            }
        self.context["device_cache_bytes"] = self.cache_bytes
        self.flood = torch.ones(2 * self.cache_bytes // 4, device=name)
        self.spaced = self.is_gpu and not back_to_back
        self.context["call_spacing"] = "back-to-back" if self.is_gpu and back_to_back else "spaced"
        # PyTorch gives a block 512 elements, so each SM gets one.
        self.scratch = torch.zeros(512 * self.context["device_cores"], device=name)

    def space(self) -> None:
        """An ordinary kernel between two calls, so that neither overlaps the other."""
        if self.spaced:
            self.scratch.fill_(1)

    def spacers_us(self, count: int) -> float:
        """What a burst of that many spacers takes with no calls between them."""
        if not self.spaced:
            return 0

        def work() -> None:
            for _ in range(count):
                self.space()

        burst = self.record(work)
        return min(self.time_cold(burst)[0] for _ in range(3))

    def wait(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize()

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        """On a GPU, the replay of a graph of `work`."""
        if not self.is_gpu:
            return work
        # cuBLAS sets up a workspace for each stream on first use, which a capture must not hold.
        self.wait()
        with torch.cuda.stream(self.stream):
            work()
        self.wait()
        graph = torch.cuda.CUDAGraph()
        # Destroying an older graph, as the collector might, would break the capture.
        gc.disable()
        try:
            with torch.cuda.graph(graph, stream=self.stream):
                work()
        finally:
            gc.enable()
        replay: Callable[[], None] = graph.replay
        return replay

    def time_cold(self, burst: Callable[[], None]) -> tuple[float, float]:
        """Microseconds on the device and on the host."""
        if not self.is_gpu:
            self.flood.sum()
            begin = time.perf_counter()
            burst()
            elapsed = (time.perf_counter() - begin) * 1e6
            return elapsed, elapsed
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # Reading leaves no dirty lines for the burst to write back. It also keeps the GPU busy while
        # the graph is launched, so that no wait for the host falls between the events.
        for _ in range(4):
            self.flood.sum()
        begin = time.perf_counter()
        start.record()
        burst()
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) * 1e3, (time.perf_counter() - begin) * 1e6


def summary_of(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines[:2])[:300]}"


def fastest_rows(path: Path) -> tuple[Json, dict[str, tuple[float, str]]]:
    """A gemmscope run's context, and for each problem its best time and kernel."""
    try:
        file = json.loads(path.read_text(encoding="utf-8"))
        fastest: dict[str, tuple[float, str]] = {}
        for entry in file["benchmarks"]:
            if entry.get("aggregate_name") == "median":
                problem, _, kernel = entry["run_name"].removesuffix("/manual_time").rpartition("/")
                figure = (float(entry["real_time"]), kernel)
                fastest[problem] = min(figure, fastest.get(problem, figure))
        context = file["context"]
        return {"call_spacing": "back-to-back", **context, "device": context["device"]}, fastest
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"'{path}' is no result file of gemmscope") from error


def check_same_device(path: Path, theirs: Json, device: Device) -> None:
    if theirs["device"] != device.context["device"]:
        raise InputError(f"'{path}' ran on {theirs['device']}, which is another device")


def list_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        names = list(dict.fromkeys(text.lower().replace(",", " ").split()))
        if not names or not set(names) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}, not '{text}'")
        return names

    return read


def holds(path: Path, kind: str) -> bool:
    """Whether a file begins as one of that kind does."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    return {
        "result": b'"gemmscope_format"' in start,
        "npy": start.startswith(b"\x93NUMPY"),
        "safetensors": start[8:9] == b"{" and b'"data_offsets"' in start,
    }[kind]


def check_device_and_outputs(
    parser: argparse.ArgumentParser,
    device: str,
    outputs: dict[str, Path | None],
    inputs: Iterable[Path | None],
) -> None:
    """`outputs` are by their kinds. None may replace an input, or a file of another kind."""
    family, _, index = device.partition(":")
    if device not in ("auto", "cpu", "cuda") and not (family == "cuda" and index.isdecimal()):
        parser.error("--device must be auto, cpu or cuda[:N]")
    named = {kind: out for kind, out in outputs.items() if out}
    if len({out.resolve() for out in named.values()}) < len(named):
        parser.error("two options name one file")
    for kind, out in named.items():
        if out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
            parser.error(f"cannot write '{out}'")
        if not out.is_file() or out.stat().st_size == 0:
            continue
        if any(path and path.exists() and out.samefile(path) for path in inputs):
            parser.error(f"cannot write '{out}': it is also an input")
        if not holds(out, kind):
            parser.error(f"cannot write '{out}': it holds something other than a {kind} file")


def load_torch() -> Json:
    """Returns what the result file says of it and of the environment."""
    context = {f"env_{name}": os.environ.pop(name) for name in OVERRIDES if name in os.environ}
    for key in context:
        say(f"warning: {key[4:]} is unset here, so that each row has the precision it names")
    if "CUDA_LAUNCH_BLOCKING" in os.environ:
        context["env_CUDA_LAUNCH_BLOCKING"] = os.environ["CUDA_LAUNCH_BLOCKING"]
        say("warning: times are unsound with CUDA_LAUNCH_BLOCKING")
    # The tuner would list its candidates, with a traceback for each that does not fit the card.
    os.environ.setdefault("TORCHINDUCTOR_AUTOTUNE_NUM_CHOICES_DISPLAYED", "0")
    os.environ.setdefault("TORCHINDUCTOR_MAX_AUTOTUNE_REPORT_CHOICES_STATS", "0")
    try:
        importlib.import_module("torch")
    except ImportError as error:
        raise InputError(f"this needs PyTorch (pip install torch): {error}") from error
    logging.getLogger("torch._inductor.select_algorithm").setLevel(logging.CRITICAL)
    # By default PyTorch lets cuBLAS add partial sums in 16 bits.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return {**context, "torch_version": str(torch.__version__)}


def exit_status(work: Callable[[], int], bad_input: type[Exception]) -> int:
    """What `work` returns, or else gemmscope's status for the error that it raises."""
    try:
        return work()
    except (InputError, OSError, bad_input) as error:
        say(f"error: {error}")
        return 2
    except RuntimeError as error:
        say(f"error: {summary_of(error)}")
        return 3
    except KeyboardInterrupt:
        return 130
