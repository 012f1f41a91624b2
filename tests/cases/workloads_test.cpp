// A list from its plan to its totals, on kernels whose times are scripted.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "analysis/padding.hpp"
#include "analysis/totals.hpp"
#include "cases/gemm/case.hpp"
#include "core/errors.hpp"
#include "io/results/results.hpp"
#include "made_up.hpp"
#include "paths.hpp"
#include "report/page/report.hpp"
#include "report/render/markdown.hpp"
#include "report/study/totals.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Item item(const std::string& name, const char* size, std::int64_t calls,
          const char* precision = nullptr) {
  return {name, parse_gemm(size), precision != nullptr ? &precision_named(precision) : nullptr,
          calls};
}

/// The vendor takes 1 ms. Ours has only bf16, and takes 0.25 ms, or 0.5 ms where N is odd.
class Workloads : public Stage {
 protected:
  Workloads() {
    const auto slower_if_odd = [this](const Problem& problem, const Operands&, int,
                                      const auto& compute) {
      compute();
      if (problem.n % 2 == 1) device.spend(0.25e-3);
    };
    add("ours", {{.seconds = 0.25e-3, .around = slower_if_odd}}).precisions = {"bf16"};
    options.timing.repetitions = 3;
  }

  Case plan(const std::vector<Workload>& lists) {
    return plan_workloads(lists, options, device, kernels);
  }

  const Workload model{
      "model", {item("q", "2x16x16", 3), item("=head", "2x17x16", 10), item("k", "2x16x16", 1)}};
};

TEST_F(Workloads, AStatedPrecisionHoldsUnlessOneIsAskedFor) {
  const Workload log{"log", {item("", "1x2x3", 1, "fp16"), item("", "1x2x3", 1, "fp32")}};
  EXPECT_THAT(plan({log}).row_names(),
              ElementsAre("gemm/1x2x3/fp32/vendor", "gemm/1x2x3/fp16/vendor"));
  options.precisions = {"tf32"};
  EXPECT_THAT(plan({log}).row_names(), ElementsAre("gemm/1x2x3/tf32/vendor"));
}

TEST_F(Workloads, LessonsRunOnlyOnBareShapes) {
  add("lesson", {{}}, Role::lesson);
  options.precisions = {"fp32"};
  EXPECT_THAT(
      plan({{"list", {item("", "1x2x3", 1)}}, {"", {item("", "4x5x6", 1)}}}).row_names(),
      ElementsAre("gemm/1x2x3/fp32/vendor", "gemm/4x5x6/fp32/vendor", "gemm/4x5x6/fp32/lesson"));
}

TEST_F(Workloads, TotalsWeighTheFastestKernelByCalls) {
  options.precisions = {"fp32", "bf16"};
  const auto done = run(plan({model, {"", {item("", "8x8x8", 1)}}}));
  const std::vector<Totals> all = totals_of(done);
  ASSERT_EQ(all.size(), 1);
  ASSERT_EQ(all[0].totals.size(), 2);
  EXPECT_NEAR(all[0].totals[0].time_us, 14000, 1e-3);
  const Total& lead = all[0].totals.at(all[0].lead);
  EXPECT_EQ(lead.precision, "bf16");
  EXPECT_NEAR(lead.time_us, (10 * 500) + (4 * 250), 1e-3);
  EXPECT_NEAR(lead.vendor_us.value(), 14000, 1e-3);
  EXPECT_NEAR(lead.speedup.value(), 14.0 / 6, 1e-6);
  EXPECT_THAT(squeezed(format_totals(done, {})),
              AllOf(HasSubstr("GEMM time of model"), HasSubstr("bf16 2 6.000 ms 14.00 ms"),
                    HasSubstr("2x17x16 10 500.0 us bf16 ours none =head"),
                    HasSubstr("q and 1 more"), HasSubstr("not model time")));
}

TEST_F(Workloads, TheBudgetChoosesWhichTotalIsExplained) {
  options.precisions = {"fp32", "bf16"};
  options.budget = 1e-5;
  const auto done = run(plan({model}));
  const Totals all = totals_of(done).at(0);
  EXPECT_EQ(all.totals.at(all.lead).precision, "fp32");
}

TEST_F(Workloads, AMixedListHasATotalAsListedAndNoSpeedUp) {
  const auto done =
      run(plan({{"log", {item("", "2x4x4", 2, "fp32"), item("", "2x4x4", 4, "bf16")}}}));
  const Totals all = totals_of(done).at(0);
  ASSERT_EQ(all.totals.size(), 3);
  EXPECT_EQ(all.totals[all.lead].precision, kAsListed);
  EXPECT_NEAR(all.totals[all.lead].time_us, 3000, 1e-3);
  for (const Total& total : all.totals) EXPECT_FALSE(total.speedup) << total.precision;
  EXPECT_GT(all.totals.front().others, 0);
  EXPECT_THAT(format_totals(done, {}), testing::ContainsRegex("fp32 +1 of [2-9]"));
}

TEST_F(Workloads, WhatDoesNotFitIsSkippedAmongOthersAndRefusedAlone) {
  options.precisions = {"fp32"};
  const Item huge = item("", "8192x8192x8192_b100000", 1);
  EXPECT_THAT([&] { plan({{"list", {huge}}}); },
              testing::ThrowsMessage<InputError>(HasSubstr("does not fit")));
  const auto done = run(plan({{"list", {huge, item("", "2x4x4", 1)}}}));
  ASSERT_EQ(done.rows.size(), 2);
  EXPECT_EQ(done.rows[0].status, Status::skipped);
  EXPECT_THAT(done.rows[0].reason, HasSubstr("does not fit"));
  EXPECT_EQ(done.rows[1].status, Status::ok);
  EXPECT_FALSE(totals_of(done).at(0).totals.at(0).speedup);
  EXPECT_THAT(format_totals(done, {}), HasSubstr("1 of 2"));
}

TEST(Padding, RoundsUpTheSidesThatRowsRunAlong) {
  const auto pad = [](const char* size) { return to_string(padded(parse_gemm(size))); };
  EXPECT_EQ(pad("7x50257x768"), "7x50304x768");
  EXPECT_EQ(pad("7x10x147_b2"), "7x16x160_b2");
  EXPECT_EQ(pad("7x1040x147_tn"), "16x1040x147_tn");
}

TEST_F(Workloads, PaddingIsAdvisedOnlyWhereItWasMeasuredToHelp) {
  options.precisions = {"bf16"};
  auto done = run(plan({{"list", {item("", "2x17x16", 1), item("", "2x34x16", 1)}}}));
  done.padded = try_padding(
      done, options, device, [](std::string_view text) { ADD_FAILURE() << text; }, {}, kernels);
  EXPECT_THAT(squeezed(format_totals(done, {})),
              AllOf(HasSubstr("2x17x16 as 2x32x16 is 2.00x as fast in bf16"),
                    Not(HasSubstr("2x48x16")), HasSubstr("no clear gain on 1 other GEMM")));
  const auto file = nlohmann::json::parse(to_json(done));
  EXPECT_EQ(file["padding"][0]["padded"], "gemm/2x32x16/bf16/ours");
  EXPECT_EQ(file["verdicts"].size(), 2);
}

TEST_F(Workloads, AReportAddsUpAResultFileAndKeepsNamesAsText) {
  options.precisions = {"bf16"};
  Workload marked = model;
  marked.title = "<b>|</b>";
  const TempDir folder;
  write_results(folder / "run.json", run(plan({marked, marked})));
  EXPECT_NEAR(nlohmann::json::parse(read_file(folder / "run.json"))["totals"][0]["time_us"], 6000,
              1e-3);
  const std::string text = to_markdown(page::make_report({read_run(folder / "run.json")}).document);
  EXPECT_THAT(text, AllOf(HasSubstr("| `<b>\\|</b>` | bf16 | 2 | 6.000 ms |"),
                          HasSubstr("| `<b>\\|</b> #2` | bf16 | 2 | 6.000 ms |")));
}

}  // namespace
}  // namespace gemmscope::test
