#include "analysis/verdict.hpp"

#include <gmock/gmock.h>

#include "made_up.hpp"

namespace gemmscope {
namespace {

using test::made_up_row;
using testing::ElementsAre;
using testing::FieldsAre;

Verdict judge(const std::vector<Result>& rows, double budget = kDefaultBudget) {
  return verdict_of(rows, test::made_up_run().peaks, budget);
}

std::vector<Result> ladder() {
  return {made_up_row("fp32", "simt", 1200), made_up_row("fp32", "cublas", 1000),
          made_up_row("bf16", "simt", 500), made_up_row("bf16", "cublas", 125),
          made_up_row("tf32", "cublas", 250)};
}

TEST(Verdict, SplitsTheGainBetweenTheTypeAndTheTensorCores) {
  const auto rows = ladder();
  const Verdict verdict = judge(rows);
  EXPECT_EQ(verdict.choice, &rows[3]);
  EXPECT_EQ(verdict.speedup, 8);
  EXPECT_EQ(verdict.type_gain, 2);
  EXPECT_EQ(verdict.tensor_gain, 4);
  EXPECT_EQ(verdict.roofline.value().bound, Bound::memory);
  EXPECT_EQ(verdict.tied_with, nullptr);
}

TEST(Verdict, KeepsToTheBudget) {
  auto rows = ladder();
  rows[3].rel_error = 2e-3;
  rows[2].rel_error = 2e-3;
  rows[0].rel_error = 1e-7;
  const Verdict tight = judge(rows, 1e-3);
  EXPECT_EQ(tight.choice, &rows[4]);
  EXPECT_FALSE(tight.type_gain || tight.tensor_gain) << "there is no simt row in tf32";
  const Verdict impossible = judge(rows, 0);
  EXPECT_EQ(impossible.choice, nullptr);
  EXPECT_EQ(impossible.most_accurate, rows.data());
}

TEST(Verdict, NeverChoosesARowThatIsWrongOrOfUnknownError) {
  auto rows = ladder();
  rows[3].status = Status::wrong;
  rows[4].rel_error.reset();
  const Verdict verdict = judge(rows);
  EXPECT_EQ(verdict.choice, &rows[2]);
  EXPECT_EQ(verdict.type_gain, 2);
  EXPECT_EQ(verdict.tensor_gain, 1);
}

TEST(Verdict, CountsTheCast) {
  auto rows = ladder();
  rows[2].cast_us = rows[3].cast_us = 75;
  const Verdict cheap = judge(rows);
  EXPECT_EQ(cheap.speedup, 5);
  EXPECT_DOUBLE_EQ(cheap.type_gain.value() * cheap.tensor_gain.value(), 5);
  rows[3].cast_us = 200;
  EXPECT_EQ(judge(rows).choice, &rows[4]);
}

TEST(Verdict, AGapWithinTheSpreadsIsATie) {
  std::vector rows{made_up_row("bf16", "cublas", 100), made_up_row("bf16", "cublaslt", 100),
                   made_up_row("fp16", "cublas", 105)};
  EXPECT_EQ(judge(rows).tied_with, nullptr);
  rows[2].samples = {{1, 90, 0}, {1, 105, 0}, {1, 120, 0}};
  EXPECT_EQ(judge(rows).tied_with, &rows[2]);
  EXPECT_FALSE(judge(rows).speedup) << "there is no fp32 row";
}

TEST(Verdict, ATieWithFp32IsNamedFirst) {
  std::vector rows{made_up_row("bf16", "cublas", 100), made_up_row("fp16", "cublas", 100.5),
                   made_up_row("fp32", "simt", 101.5)};
  for (Result& row : rows) row.samples = {row.samples[1]};
  EXPECT_EQ(judge(rows).tied_with, &rows[2]);
}

TEST(Cliffs, AreStepsOutOfProportionToTheBatch) {
  std::vector<Result> rows;
  for (const auto& [batch, us] : {std::pair{2, 230}, {1, 10}, {4, 235}, {8, 460}, {16, 20}}) {
    rows.push_back(made_up_row("fp16", "cublas", us, batch));
  }
  // Proportional, and on another layer's shape.
  for (const int batch : {1, 64}) rows.push_back(made_up_row("fp16", "simt", 10 * batch, batch));
  rows.push_back(made_up_row("fp16", "simt", 1e6, 128));
  rows.back().n = 10;
  EXPECT_THAT(cliffs_of(rows),
              ElementsAre(FieldsAre(&rows[1], rows.data()), FieldsAre(&rows[3], &rows[4])));
}

}  // namespace
}  // namespace gemmscope
