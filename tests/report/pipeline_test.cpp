#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/results/results.hpp"
#include "made_up.hpp"
#include "report/study/group.hpp"
#include "report/study/summary.hpp"
#include "report/study/verdict.hpp"

namespace gemmscope {
namespace {

using test::squeezed;
using testing::HasSubstr;

Row pipeline_row(const std::string& transfer, double time_us) {
  Row row = test::made_up_row("bf16", transfer, time_us, 4096);
  row.case_name = "pipeline";
  row.size = "4096";
  row.label = "cublaslt, 16 x 256: 128x256 #1 + 64x8 #4";
  test::set_metrics(row, {{"h2d_us", time_us - 2330},
                          {"cast_us", 20},
                          {"kernel_us", 2300},
                          {"d2h_us", 10},
                          {"p50_us", time_us},
                          {"p95_us", time_us + 100},
                          {"p99_us", time_us + 200},
                          {"latency_calls", 36}});
  return row;
}

Run two_transfers() {
  return test::made_up_run({pipeline_row("pageable", 80000), pipeline_row("overlap", 4000)});
}

TEST(ReportPipeline, BreaksEachRowDownOnOneLine) {
  const auto run = two_transfers();
  const auto lines = test::lines_of(format_group(run.rows, run, {}));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(squeezed(lines[4]),
            "bf16 overlap 4000 1670 20.0 2300 10.0 4000 4100 4200 1024000 cublaslt, 16 x 256");
  EXPECT_THAT(format_summary(run, {}),
              HasSubstr("batch 4096, bf16 overlap takes 4.000 ms, 20.0x as fast as pageable."));
  EXPECT_EQ(format_verdicts(run, {}), "");
}

TEST(ReportPipeline, StoresItsStepsAndHasNoVerdict) {
  const auto file = nlohmann::json::parse(to_json(two_transfers()));
  EXPECT_TRUE(file.at("verdicts").empty());
  const auto& median = file.at("benchmarks").at(4);
  EXPECT_EQ(median.at("name"), "pipeline/4096/bf16/pageable/manual_time_median");
  for (const auto& [key, value] : std::map<std::string, double>{{"h2d_us", 77670},
                                                                {"cast_us", 20},
                                                                {"kernel_us", 2300},
                                                                {"d2h_us", 10},
                                                                {"p50_us", 80000},
                                                                {"p95_us", 80100},
                                                                {"p99_us", 80200},
                                                                {"images_per_second", 51200}}) {
    EXPECT_EQ(median.at(key), value) << key;
  }
}

TEST(ReportGroup, AnMlpOfTwoCallsKeepsToOneLine) {
  Row row = test::made_up_row("bf16", "wgmma", 300);
  row.case_name = "mlp";
  row.label = "256x128x64 2x1 stream-K + 16x16x256 split 11";
  const auto lines = test::lines_of(format_group({&row, 1}, test::made_up_run(), {}));
  ASSERT_EQ(lines.size(), 4);
  EXPECT_THAT(lines[3], testing::EndsWith("256x128x64 2x1 stream-K"));
}

}  // namespace
}  // namespace gemmscope
