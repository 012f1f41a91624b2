#include "io/journal.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "input_error.hpp"
#include "paths.hpp"

namespace gemmscope::test {
namespace {

Result full_row() {
  return {.case_name = "gemm",
          .size = "1x2x3",
          .precision = "fp32",
          .kernel = "mine",
          .status = Status::wrong,
          .reason = "two\nlines, and no UTF-8: \xff",
          .unit = Unit::tensor_fp8,
          .k = 3,
          .samples = {{7, 0.1, 1.0 / 3}, {8, 0.2, 0}},
          .energy = Energy{.joules = 2, .cast_joules = 3},
          .heat = Heat{.burst_us = 4, .trace = {{.seconds = 1, .celsius = 60}}},
          .throttle_reasons = {"power cap", ""},
          .mse = std::nan(""),
          .losses = Losses{.flushes = 9}};
}

TEST(Journal, GivesBackWhatAResultFileWouldLose) {
  const TempDir folder;
  Journal first(folder / "journal");
  first.add_start({.peaks = {.compute = {{Unit::fp16, {.tflops = 5}}}}, .context = {{"a", "b"}}});
  first.add_group(std::vector{full_row(), Result{}});
  EXPECT_TRUE(first.add_warning("once"));

  Journal second(folder / "journal");
  EXPECT_FALSE(second.add_warning("once"));
  gemmscope::Run run;
  second.restore_start(run);
  EXPECT_EQ(run.peaks.compute.at(Unit::fp16).tflops, 5);
  EXPECT_EQ(run.context.at("a"), "b");
  ASSERT_EQ(second.rows().size(), 2);
  const Result& row = second.rows().front();
  EXPECT_EQ(row.name(), "gemm/1x2x3/fp32/mine");
  EXPECT_EQ(row.reason, full_row().reason);
  EXPECT_EQ(row.unit, Unit::tensor_fp8);
  EXPECT_EQ(row.samples.at(0).host_us, 1.0 / 3);
  EXPECT_EQ(row.energy.value().cast_joules, 3);
  EXPECT_EQ(row.heat.value().trace.at(0).celsius, 60);
  EXPECT_EQ(row.throttle_reasons, full_row().throttle_reasons);
  EXPECT_TRUE(std::isnan(row.mse.value()));
  EXPECT_FALSE(row.rel_error);
  EXPECT_EQ(row.losses.value().flushes, 9);
}

TEST(Journal, GoesOnAfterARecordThatWasCutOff) {
  const TempDir folder;
  const std::filesystem::path path = folder / "journal";
  Journal(path).add_group(std::vector{full_row()});
  Journal(path).add_group(std::vector{Result{.kernel = "lost"}});
  resize_file(path, file_size(path) - 1);
  Journal(path).add_group(std::vector{Result{.kernel = "next"}});
  const Journal journal(path);
  ASSERT_EQ(journal.rows().size(), 2);
  EXPECT_EQ(journal.rows().back().kernel, "next");
}

TEST(Journal, RefusesAByteThatIsNoValueOfItsType) {
  const TempDir folder;
  const auto bytes_of = [&](const Result& row) {
    remove(folder / "journal");
    Journal(folder / "journal").add_group(std::vector{row});
    return read_file(folder / "journal");
  };
  // The first byte of a record in which two rows differ is that of the member that they differ in.
  const std::string plain = bytes_of({.energy = Energy{}});
  for (const Result& row : {Result{.vendor = true, .energy = Energy{}},
                            Result{.status = Status::wrong, .energy = Energy{}},
                            Result{.unit = Unit::fp64, .energy = Energy{}},
                            Result{.energy = Energy{.cast_joules = 1}}}) {
    std::string bytes = bytes_of(row);
    constexpr int kLength = sizeof(std::size_t);
    *std::mismatch(bytes.begin() + kLength, bytes.end(), plain.begin() + kLength).first = 64;
    write_file(folder / "journal", bytes);
    EXPECT_THAT([&] { Journal(folder / "journal"); }, is_refused_with("is damaged"));
  }
}

}  // namespace
}  // namespace gemmscope::test
