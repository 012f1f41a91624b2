// Bad input gets one line that names the cause, and status 2, before anything is measured.

#include <gtest/gtest.h>

#include <utility>

#include "io/tensors/stl10.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

class BadInput : public ProgramTest {
 protected:
  /// Each pair is the arguments and what the message must hold.
  void expect_refused(std::initializer_list<std::pair<const char*, const char*>> cases) const {
    for (const auto& [arguments, cause] : cases) {
      EXPECT_TRUE(refused(gemmscope(arguments), cause)) << "gemmscope " << arguments;
    }
  }
};

TEST_F(BadInput, APipeThatWouldBeReadTwice) {
  ASSERT_EQ(shell("mkfifo list").status, 0);
  for (const std::string command : {"profile gemm ", "gemm --device all "}) {
    const std::string piped = "echo 8,8,8 | timeout 60 gemmscope " + command;
    for (const char* source : {"-", "/dev/stdin", "8x8x8 list"}) {
      EXPECT_TRUE(refused(shell(piped + source), "cannot be a pipe")) << command << source;
    }
  }
}

TEST_F(BadInput, Usage) {
  expect_refused({{"--bogus", "unknown option '--bogus'"},
                  {"--bogus 3", "unknown option '--bogus'"},
                  {"-z", "unknown option '-z'"},
                  {"--benchmark_bogus=1", "unknown option '--benchmark_bogus=1'"},
                  {"--benchmark_repetitions=0", "--benchmark_repetitions"},
                  {"--benchmark_filter", "--benchmark_filter needs a value"},
                  {"gemm 8x8x8 --batch 4", "gemm has no option '--batch'"},
                  {"list --benchmark_filter=x", "list has no option '--benchmark_filter'"},
                  {"gem 8x8x8", "unexpected argument 'gem'"},
                  {"8x8x8", "gemmscope gemm MxNxK"},
                  {"--batch 1 16", "commas"},
                  {"--batch", "--batch needs a value"},
                  {"--data --warm", "--data needs a value"},
                  {"--data ''", "--data needs a value"},
                  {"--warm=never", "warm"}});
}

TEST_F(BadInput, UnknownNames) {
  expect_refused({{"--precision fp32,fp12", "unknown precision 'fp12'"},
                  {"--kernel warp9", "unknown kernel 'warp9'"},
                  {"--device tpu", "unknown device 'tpu'"},
                  {"--device cuda:-1", "unknown device 'cuda:-1'"},
                  {"--device cuda:", "unknown device 'cuda:'"},
                  {"--fill noise", "unknown fill 'noise'"},
                  {"--output-type int8", "unknown output type 'int8'"},
                  {"--scales row", "unknown scales 'row'"},
                  {"--calibrate 0", "a percentile above 0 and up to 100, not '0'"},
                  {"--calibrate 100.5", "not '100.5'"},
                  {"--calibrate nan", "not 'nan'"},
                  {"--calibrate entropy", "--calibrate takes max, dynamic or"},
                  {"--precision ,", "--precision needs at least one value"}});
}

TEST_F(BadInput, Numbers) {
  expect_refused({{"--batch 0", "--batch must be a whole number from 1"},
                  {"--batch -4", "not '-4'"},
                  {"--batch 1.5", "not '1.5'"},
                  {"--batch 4,096", "separator of thousands"},
                  {"--batch 99999999999999999999", "--batch must be"},
                  {"--hidden 0", "--hidden must be"},
                  {"--budget -1e-3", "--budget must be a finite number, 0 or more"},
                  {"--budget nan", "--budget must be"},
                  {"gemm 8x8x8 --budget 1%", "--budget must be"},
                  {"--price-per-hour -2", "--price-per-hour must be"},
                  {"--price-per-kwh nan", "--price-per-kwh must be"},
                  {"--grid-gco2 inf", "--grid-gco2 must be"},
                  {"--pue 0.9", "--pue must be a finite number, 1 or more"},
                  {"--minimize money", "cannot minimize 'money'"},
                  {"--seed -1", "--seed must be"},
                  {"--mean nan", "--mean must be one finite number"},
                  {"--mean 0.4,0.4,0.4", "--mean must be one finite number"},
                  {"--std 0", "--std must be above 0"}});
}

TEST_F(BadInput, Shapes) {
  expect_refused({{"gemm", "needs a shape"},
                  {"gemm 8x8", "'8x8' is not a shape"},
                  {"gemm 8 8 8", "'8' is not a shape"},
                  {"gemm 8x0x8", "N in '8x0x8'"},
                  {"gemm -8x8x8", "M in '-8x8x8'"},
                  {"gemm 8x8x8 8x8xk", "K in '8x8xk'"}});
}

TEST_F(BadInput, WhatDoesNotFitInMemory) {
  expect_refused({{"gemm 1000000x1000000x1000000", "free"},
                  {"gemm 1073741824x1073741824x1073741824", "free"},
                  {"--batch 1,1000000000", "free"}});
}

TEST_F(BadInput, Filters) {
  expect_refused({{"gemm 8x8x8 --benchmark_filter=layer7", "layer7"},
                  {"gemm 8x8x8 '--benchmark_filter=('", "("}});
}

TEST_F(BadInput, OutputPaths) {
  std::filesystem::create_directory(folder / "folder.json");
  expect_refused({{"--out absent/run.json", "absent/run.json"},
                  {"--out folder.json", "folder.json"},
                  {"--out run.txt", ".json or .csv"},
                  {"gemm 8x8x8 --out run.txt --out run.csv", "run.txt"},
                  {"--benchmark_out=absent/run", "absent/run"},
                  {"--save-logits absent/logits.npy", "absent/logits.npy"},
                  {"--save-logits test_X.bin", ".npy"},
                  {"--hidden 8 --batch 1,2 --precision fp32 --save-logits l.npy", "one batch"}});
}

TEST_F(BadInput, DataFiles) {
  const auto run = [&] { return gemmscope("--data data --hidden 8 --batch 2"); };
  EXPECT_TRUE(refused(run(), "data"));
  write_images(2);
  write_file(folder / "data/test_y.bin", "\1\13");
  EXPECT_TRUE(refused(run(), "test_y.bin"));
  write_images(2);
  for (const std::size_t bytes : {2 * kStl10Features - 1, std::size_t{0}}) {
    std::filesystem::resize_file(folder / "data/test_X.bin", bytes);
    EXPECT_TRUE(refused(run(), "test_X.bin")) << bytes << " bytes";
  }
}

TEST_F(BadInput, ALineBreakInAValueStillGivesOneLine) {
  EXPECT_TRUE(refused(gemmscope("--fill 'a\nb'"), "unknown fill 'a\\x0ab'"));
}

TEST_F(BadInput, AGpuThatWasAskedForIsNeverReplacedByTheCpu) {
  for (const char* command : {"gemm 8x8x8", "list", "device"}) {
    const std::string script = "CUDA_VISIBLE_DEVICES= gemmscope --device cuda ";
    EXPECT_TRUE(refused(shell(script + command), "error", 3)) << command;
  }
}

}  // namespace
}  // namespace gemmscope::test
