"""Tests of scripts/torch_rival.py and torch_train.py, which torch_rival_test.sh runs."""

import contextlib
import importlib
import importlib.util
import io
import json
import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))
rival: Any = importlib.import_module("torch_rival")


def gemmscope(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [os.environ["GEMMSCOPE"], *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_rival(shapes: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", SCRIPTS / "torch_rival.py", *arguments]
    return subprocess.run(command, input=shapes, capture_output=True, text=True, check=False)


def run_trainer(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", SCRIPTS / "torch_train.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)


class WithoutTorch(InFolder):
    def test_reads_what_shapes_prints(self) -> None:
        listed = self.folder / "list.csv"
        listed.write_text('name,m,n,k,dtype\n"a,b",1,2,3,half\n')
        printed = gemmscope("shapes", "8x16x32_b4_nn", listed, listed).stdout
        problems = rival.read_problems(io.StringIO(printed), ["fp32", "bf16"])
        self.assertEqual(
            [problem.name for problem in problems],
            ["gemm/8x16x32_b4_nn/fp32", "gemm/8x16x32_b4_nn/bf16", "gemm/1x2x3/fp16"],
        )

    def test_bad_input_is_named(self) -> None:
        good = "m,n,k\n1,2,3\n"
        (self.folder / "other.json").write_text("[]")
        cases: list[tuple[str, list[str | Path], str]] = [
            ("", [], "no column m"),
            ("m,n,k\n", [], "no shape"),
            ("m,n,k\n1,2,3\n1,0,3\n", [], "line 3: '0' is no size"),
            ("m,n,k\n1,2\n", [], "line 2"),
            ("m,n,k,layout\n1,2,3,xy\n", [], "'xy' is no layout"),
            (good, ["absent.csv"], "absent.csv"),
            (good, ["--precision", "fp12"], "choose from"),
            (good, ["--device", "tpu"], "--device must be"),
            (good, ["--out", self.folder / "absent/run.json"], "cannot write"),
            (good, ["--against", self.folder / "other.json"], "no result file"),
            (good, ["--out", self.folder / "other.json"], "something other than a result file"),
            (good, [self.folder / "other.json", "--out", self.folder / "other.json"], "an input"),
        ]
        for shapes, arguments, cause in cases:
            with self.subTest(cause):
                outcome = run_rival(shapes, *arguments)
                self.assertEqual(outcome.returncode, 2)
                self.assertIn(cause, outcome.stderr)

    def test_bad_usage_of_the_trainer_is_named(self) -> None:
        out = self.folder / "mlp.safetensors"
        cases: list[tuple[list[str | Path], str]] = [
            (["-o", out], "need --data"),
            (["--data", self.folder], "either -o or --weights"),
            (["--data", self.folder, "-o", out, "--batch", "1,2"], "one --batch"),
            (["--data", self.folder, "-o", self.folder / "absent/mlp"], "cannot write"),
            (["--precision", "int8"], "choose from"),
            (["--batch", "0"], "--batch"),
        ]
        for arguments, cause in cases:
            with self.subTest(cause):
                outcome = run_trainer(*arguments)
                self.assertEqual(outcome.returncode, 2)
                self.assertIn(cause, outcome.stderr)

    def write_run(self, name: str, time_us: float, status: str = "ok") -> Path:
        problem = rival.Problem(512, 512, 512, 4, "nn", "bf16")
        samples = [(time_us + i / 100, time_us + 1) for i in range(-4, 5)]
        counters = {"flops": 2.0**30, "least_bytes": 6 << 20, "rel_error": float("nan")}
        rows = [
            rival.Row(problem, "torch-eager", status, "why", "eager", 10, samples, counters),
            rival.Row(problem, "torch-compile", "skipped", "there is no Triton"),
        ]
        path = self.folder / name
        path.write_text(rival.result_file(rows, {"device": "A card", "backend": "cuda"}))
        return path

    def test_gemmscope_reads_its_results(self) -> None:
        base = self.write_run("base.json", 20)
        self.assertEqual(gemmscope("compare", base, base).returncode, 0)
        for worse in (self.write_run("slow.json", 30), self.write_run("wrong.json", 20, "wrong")):
            outcome = gemmscope("compare", base, worse)
            self.assertEqual(outcome.returncode, 1)
            self.assertIn("gemm/512x512x512_b4_nn/bf16/torch-eager", outcome.stdout)
        self.assertEqual(gemmscope("report", base, "-o", self.folder / "run.md").returncode, 0)
        for part in ("20.00 us", "53.7", "there is no Triton"):
            self.assertIn(part, (self.folder / "run.md").read_text())

    def test_a_row_is_set_against_another_runs_fastest(self) -> None:
        _, fastest = rival.fastest_rows(self.write_run("base.json", 20))
        problem = rival.Problem(512, 512, 512, 4, "nn", "bf16")
        row = rival.Row(problem, "torch-compile", samples=[(30, 31)], counters={"flops": 1})
        self.assertIn("1.50x the time of torch-eager", rival.line_of(row, fastest))


@unittest.skipUnless(importlib.util.find_spec("torch"), "this needs PyTorch")
class WithTorch(InFolder):
    def test_times_every_layout_and_a_batch(self) -> None:
        sizes = ["24x40x300", "24x40x300_nn", "24x40x300_b3_tn", "24x40x300_tt"]
        out = self.folder / "run.json"
        shapes = gemmscope("shapes", *sizes).stdout
        outcome = run_rival(shapes, "--kernel", "torch-eager", "--out", out)
        self.assertEqual(outcome.returncode, 0, outcome.stdout + outcome.stderr)
        errors = {
            entry["run_name"]: entry["rel_error"]
            for entry in json.loads(out.read_text())["benchmarks"]
            if entry.get("aggregate_name") == "median"
        }
        for size in sizes:
            self.assertLess(errors[f"gemm/{size}/fp32/torch-eager/manual_time"], 2e-6)
            self.assertTrue(2e-3 < errors[f"gemm/{size}/bf16/torch-eager/manual_time"] < 4e-3)

    def test_times_a_compiled_product(self) -> None:
        outcome = run_rival("m,n,k,precision\n64,64,64,fp32\n", "--kernel", "torch-compile")
        self.assertRegex(outcome.stdout, r"gemm/64x64x64/fp32/torch-compile +[0-9.]+ us")

    def test_a_wrong_product_gets_no_time(self) -> None:
        rival.load_torch()
        with contextlib.redirect_stderr(io.StringIO()):
            device = rival.Device("auto")
        problem = rival.Problem(24, 40, 300, 1, "nt", "fp32")
        faults = {
            "drops a product": lambda a, b: a[:, 1:] @ b[1:],
            "rounds its operands": lambda a, b: a.half().float() @ b.half().float(),
            "gives NaN": lambda a, b: (a @ b) * float("nan"),
            "zeroes its input": lambda a, b: a.zero_() @ b,
        }
        for name, product in faults.items():
            with self.subTest(name), mock.patch.object(rival.Operands, "product") as planted:
                planted.return_value = product
                row = rival.Row(problem, "torch-eager")
                rival.race([row], device, "")
                self.assertEqual((row.status, row.samples), ("wrong", []))

    def test_times_the_step_of_another_run(self) -> None:
        out = self.folder / "train.json"
        gemmscope("train", "--batch", "8", "--hidden", "16", "--precision", "fp32", "--out", out)
        outcome = run_trainer("--against", out)
        self.assertRegex(outcome.stdout, r"train/8/fp32/torch +[0-9.]+ us +[0-9.]+x the time of")

    def test_both_get_the_same_logits_from_either_ones_weights(self) -> None:
        numpy = importlib.import_module("numpy")
        for split in ("train", "test"):
            (self.folder / f"{split}_X.bin").write_bytes(random.Random(split).randbytes(20 * 27648))
            (self.folder / f"{split}_y.bin").write_bytes(bytes(range(1, 11)) * 2)
        weights, ours, theirs = (self.folder / name for name in ("w.safetensors", "a.npy", "b.npy"))
        fit: list[str | Path] = ["--data", self.folder, "--hidden", "24", "-o", weights]
        load: list[str | Path] = ["--data", self.folder, "--weights", weights, "--save-logits"]
        for by_torch in (False, True):
            trained = run_trainer(*fit) if by_torch else gemmscope("train", *fit)
            self.assertEqual(trained.returncode, 0, trained.stderr)
            scored = gemmscope(*load, ours, "--batch", "20", "--precision", "fp32")
            self.assertEqual((scored.returncode, run_trainer(*load, theirs).returncode), (0, 0))
            got, expected = numpy.load(ours), numpy.load(theirs)
            self.assertLess(numpy.linalg.norm(got - expected), 1e-4 * numpy.linalg.norm(expected))


if __name__ == "__main__":
    unittest.main()
