// Predictions in the analysis and the terminal report.

#include <gmock/gmock.h>

#include "analysis/verdict.hpp"
#include "made_up.hpp"
#include "report/render/terminal.hpp"
#include "report/study/predictions.hpp"
#include "report/study/verdict.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

Row scored(const std::string& precision, double time_us, std::int64_t correct, double error) {
  Row row = made_up_row(precision, "cublas", time_us);
  row.case_name = "mlp";
  row.set("rel_error", error);
  set_metrics(row, {{"test_images", 8000},
                    {"top1_pct", static_cast<double>(correct) / 80},
                    {"agree_pct", 87.5},
                    {"logits_mse", 0.25}});
  return row;
}

/// FP32 gets 40%, and each faster format loses more: 0.1, 0.3 and 2 points.
Run ladder() {
  Run run = made_up_run({scored("bf16", 400, 3192, 4e-3), scored("fp8", 200, 3176, 5e-2),
                         scored("w4a16", 100, 3040, 0.1)});
  run.context[kReferenceCorrectKey] = "3200";
  return run;
}

std::string choice_of(const Run& run) {
  const Row* choice = verdict_of(run.rows, run).choice;
  return choice ? choice->precision : "none";
}

TEST(Top1, TheIntervalIsWilsons) {
  const Accuracy accuracy = accuracy_of(81, 263);
  EXPECT_NEAR(accuracy.low_pct, 25.53, 0.005);
  EXPECT_NEAR(accuracy.high_pct, 36.62, 0.005);
  EXPECT_EQ(accuracy_of(0, 20).low_pct, 0);
  EXPECT_NEAR(accuracy_of(0, 20).high_pct, 16.11, 0.005);
  EXPECT_EQ(accuracy_of(20, 20).high_pct, 100);
}

TEST(Top1, ItsBudgetReplacesTheErrorsAndNeedsNoFp32Row) {
  gemmscope::Run run = ladder();
  EXPECT_EQ(choice_of(run), "bf16");
  for (const auto& [points, choice] :
       {std::pair{0.0, "none"}, {0.1, "bf16"}, {0.29, "bf16"}, {0.3, "fp8"}, {2.0, "w4a16"}}) {
    run.budget_top1 = points;
    EXPECT_EQ(choice_of(run), choice) << points;
  }
  run.rows.back().set("test_images", std::nullopt);
  EXPECT_EQ(choice_of(run), "fp8");
  for (Row& row : run.rows) row.case_name = "layer1";
  EXPECT_EQ(choice_of(run), "bf16");
}

TEST(Top1, TheVerdictSaysWhatItWentBy) {
  gemmscope::Run run = ladder();
  run.budget_top1 = 1;
  EXPECT_THAT(
      squeezed(format_verdicts(run, {})),
      AllOf(HasSubstr("Verdict, within 1 point of FP32's top-1 accuracy MLP"),
            HasSubstr("use fp8 cublas"), HasSubstr("top-1 39.70% (0.30 points below FP32)")));
  run.budget_top1 = 0;
  run.rows.push_back(made_up_row("fp32", "cublas", 900));
  EXPECT_THAT(squeezed(format_verdicts(run, {})),
              AllOf(HasSubstr("; each layer within a relative error of 0.01"),
                    HasSubstr("nothing meets the budget. The most accurate is bf16 cublas")));
}

TEST(Top1, TheTableHasALineForEachPrecisionAndKernel) {
  gemmscope::Run run = ladder();
  run.rows.push_back(run.rows.front());
  run.rows.back().size = "64";
  EXPECT_EQ(scored_rows(run).size(), 3);
  EXPECT_THAT(
      squeezed(to_terminal({predictions_section(run)}, {})),
      AllOf(HasSubstr("FP32 gets 40.00% of the 8000 test images right (38.9 to 41.1%). type"),
            HasSubstr("fp8 cublas 39.70% 38.6 to 40.8% 0.30 87.50% 2.5e-01")));
  run.context[kReferenceCorrectKey] = "810";
  EXPECT_THAT(squeezed(to_terminal({predictions_section(run)}, {})),
              HasSubstr("That may be chance"));
  EXPECT_EQ(to_terminal({predictions_section(made_up_run({made_up_row("fp32", "cublas", 1)}))}, {}),
            "");
}

}  // namespace
}  // namespace gemmscope::test
