#include "io/results/read_run.hpp"

#include <gmock/gmock.h>

#include "input_error.hpp"
#include "io/results/results.hpp"
#include "made_up.hpp"
#include "paths.hpp"

namespace gemmscope::test {
namespace {

SavedRun read_text(const std::string& text) {
  const TempDir folder;
  write_file(folder / "run.json", text);
  return read_run(folder / "run.json");
}

std::string with_rows(const std::string& rest) {
  return R"({"context": {"gemmscope_format": "1", "peaks": {"compute": {"tensor-fp3": {"tflops": 9}}}}, )" +
         rest + '}';
}

TEST(ReadRun, GivesBackEveryFigureOfEveryKindOfRow) {
  gemmscope::Run run =
      made_up_run({made_up_row("fp32", "cublas", 200), made_up_row("fp16", "simt", 100),
                   made_up_row("bf16", "overlap", 300),
                   untimed(made_up_row("bf16", "a", 1), Status::wrong, "NaN"),
                   untimed(made_up_row("bf16", "b", 1), Status::skipped, "too old")});
  run.budget = 0.5;
  run.prices = {.per_hour = 2, .per_kwh = 0.3, .pue = 1.2};
  run.rows[1].cast_us = 5;
  run.rows[1].energy = Energy{0.1, 400, 390, -0.01, 0.002};
  run.rows[1].heat = Heat{90, {{0.25, 95, 1900, 600, 50}, {0.5, 100, 1800}}};
  run.rows[1].throttle_reasons = {"power cap"};
  run.rows[2].trip = Trip{{1, 2, 3, 4}, 5, 6, 7, 8};
  run.rows[4].label = "";  // A skipped row has run in no configuration.
  const SavedRun saved = read_text(to_json(run));
  EXPECT_EQ(to_csv(saved.run), to_csv(run));
  EXPECT_EQ(saved.run.device.uuid, run.device.uuid);
  EXPECT_EQ(saved.run.budget, 0.5);
  EXPECT_EQ(saved.run.rows.at(1).heat.value().trace.at(1).sm_mhz, 1800);
  EXPECT_EQ(saved.rows.at(1).counters.at("speedup"), 2);
  EXPECT_EQ(saved.verdicts.at(0).choice, run.rows[1].name());
}

TEST(ReadRun, KeepsWhatALaterBuildAddsByName) {
  const SavedRun saved = read_text(with_rows(R"(
    "benchmarks": [{"name": "x", "run_name": "gemm/a/b/fp3/k/manual_time", "aggregate_name": "median",
                    "real_time": 2, "time_unit": "us", "unit": "tensor-fp3", "new": -7, "odd": [1]}],
    "untimed": [{"name": "gemm/1/fp2/k", "status": "accuracy-only", "rel_error": 0.25}])"));
  const Row& row = saved.run.rows.at(0);
  EXPECT_EQ(row.size, "a/b");
  EXPECT_EQ(row.time_us(), 2);
  EXPECT_TRUE(is_tensor(row.unit));
  EXPECT_EQ(saved.rows.at(0).counters, (Figures{{"new", -7}}));
  EXPECT_EQ(saved.peak_tflops.at("tensor-fp3"), 9);
  EXPECT_EQ(saved.rows.at(1).status, "accuracy-only");
  EXPECT_EQ(saved.run.rows.at(1).rel_error, 0.25);
}

TEST(ReadRun, NamesWhatIsWrongWithAFile) {
  const auto reading = [](const std::string& text) { return [text] { read_text(text); }; };
  EXPECT_THAT(reading(R"({"benchmarks": [{"name": "BM", "real_time": 1, "time_unit": "s"}]})"),
              is_refused_with("run.json': gemmscope did not write it"));
  EXPECT_THAT(reading(with_rows(R"("benchmarks": [], "untimed": [{"name": "a/b"}])")),
              is_refused_with("not CASE/SIZE/PRECISION/KERNEL"));
  EXPECT_THAT(reading(with_rows(R"("benchmarks": [], "untimed": [{"name": "a/b/c/d", "m": "1"}])")),
              is_refused_with(R"(entry 1 of "untimed": "m" is not a number)"));
}

}  // namespace
}  // namespace gemmscope::test
