#include "analysis/gate.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "analysis/noise.hpp"
#include "core/statistics.hpp"
#include "input_error.hpp"

namespace gemmscope::test {
namespace {

/// Nine samples, evenly from `1 - reach` to `1 + reach` times `us`.
RecordedRow row(const std::string& name, double us, double reach = 0.001) {
  RecordedRow made{.name = name, .time_us = us, .kernel_error = 1e-4};
  for (int i = -4; i <= 4; ++i) made.samples_us.push_back(us * (1 + reach * i / 4));
  return made;
}

RecordedRow untimed_row(const std::string& name, Status status) {
  return {.name = name, .status = status};
}

RecordedRun gpu(std::vector<RecordedRow> rows) { return {{{"backend", "cuda"}}, std::move(rows)}; }

Finding finding(const RecordedRow& base, const RecordedRow& next, const GateOptions& options = {}) {
  return run_gate(gpu({base}), gpu({next}), options).rows.at(0).finding;
}

TEST(Noise, StudentLimitsMatchTheTables) {
  EXPECT_NEAR(student_limit(0.025, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_limit(0.005, 2), 9.925, 1e-3);
  EXPECT_NEAR(student_limit(0.001, 5), 5.893, 1e-3);
  EXPECT_NEAR(student_limit(0.0005, 30), 3.646, 1e-3);
}

TEST(Gate, ASlowdownFailsOnlyBeyondTheThreshold) {
  EXPECT_EQ(finding(row("a", 100), row("a", 103)), Finding::same);
  EXPECT_EQ(finding(row("a", 100), row("a", 103.1)), Finding::slower);
  EXPECT_EQ(finding(row("a", 100), row("a", 109), {.threshold = 0.1}), Finding::same);
  EXPECT_EQ(finding(row("a", 100), row("a", 102), {.threshold = 0.01}), Finding::slower);
  EXPECT_EQ(finding(row("a", 100), row("a", 50)), Finding::faster);
}

TEST(Gate, NoiseExcusesOnlyWhatItCanExplain) {
  EXPECT_EQ(finding(row("a", 100, 0.2), row("a", 110)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), row("a", 110, 0.2)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), row("a", 100, 0.2)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100, 0.2), row("a", 200, 0.2)), Finding::slower);
}

TEST(Gate, OneStraySampleHidesNothing) {
  RecordedRow next = row("a", 105);
  next.samples_us.back() = 1000;
  EXPECT_EQ(finding(row("a", 100), next), Finding::slower);
}

TEST(Gate, TheFloorFollowsTheClock) {
  EXPECT_EQ(finding(row("pipeline/1", 100), row("pipeline/1", 110)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), row("a", 110), {.noise_floor = 0.05}), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), row("a", 104)), Finding::slower);
  EXPECT_FALSE(run_gate({.rows = {row("a", 100)}}, {.rows = {row("a", 104)}}, {}).failed());
}

TEST(Gate, AggregatesAndSingleSamplesHaveNoiseToo) {
  const auto summary = [](double us, std::optional<double> stddev) {
    return RecordedRow{.name = "a", .time_us = us, .repetitions = 9, .stddev_us = stddev};
  };
  EXPECT_EQ(finding(summary(100, 0.1), summary(106, 0.1)), Finding::slower);
  EXPECT_EQ(finding(summary(100, 9), summary(106, 9)), Finding::noisy);
  EXPECT_EQ(finding(summary(100, {}), summary(106, {})), Finding::noisy);
  EXPECT_EQ(finding(summary(100, {}), summary(120, {})), Finding::slower);
}

TEST(Gate, WaitingForCoresExplainsOneDirection) {
  RecordedRow crowded = row("a", 200);
  crowded.crowded = true;
  EXPECT_EQ(finding(row("a", 100), crowded), Finding::noisy);
  EXPECT_EQ(finding(crowded, row("a", 100)), Finding::noisy);
  EXPECT_EQ(finding(crowded, row("a", 400)), Finding::slower);
}

TEST(Gate, ADoubledErrorFailsEvenAFasterRow) {
  const auto with_error = [](double us, double error) {
    RecordedRow made = row("a", us);
    made.kernel_error = error;
    return made;
  };
  EXPECT_EQ(finding(with_error(100, 1e-4), with_error(50, 2e-4)), Finding::less_accurate);
  EXPECT_EQ(finding(with_error(100, 1e-4), with_error(100, 1.9e-4)), Finding::same);
  EXPECT_EQ(finding(with_error(100, 0), with_error(100, 1e-6)), Finding::less_accurate);
  EXPECT_EQ(finding(with_error(100, 0), with_error(100, 5e-8)), Finding::same);
}

TEST(Gate, AnotherAlgorithmOfTheSameLibraryMayHaveAnotherError) {
  const RecordedRun base = gpu({row("a", 100)});
  RecordedRun next = base;
  next.rows[0].kernel_error = 3e-4;
  next.rows[0].label = "split 4";
  EXPECT_TRUE(run_gate(base, next, {}).failed());
  next.context["tuned"] = "true";
  EXPECT_FALSE(run_gate(base, next, {}).failed());
  next.context.erase("tuned");
  next.rows[0].vendor = true;
  EXPECT_FALSE(run_gate(base, next, {}).failed());
  next.context["cublas_version"] = "99";
  EXPECT_TRUE(run_gate(base, next, {}).failed());
}

TEST(Gate, APipelineMayBorrowAnotherKernelWithAnotherError) {
  RecordedRow before = row("pipeline/1/bf16/graph", 100);
  before.label = "simt, mapped";
  before.kernel_error = 2e-6;
  RecordedRow after = before;
  after.kernel_error = 3e-4;
  EXPECT_EQ(finding(before, after), Finding::less_accurate);
  after.label = "fused, mapped";
  EXPECT_EQ(finding(before, after, {.noise_floor = 0.005}), Finding::same);
}

TEST(Gate, NoticesMlpsOfDifferentSizesUnderOneName) {
  RecordedRun base = gpu({row("mlp/1/fp32/simt", 1)});
  RecordedRun next = base;
  base.context["hidden"] = "8192";
  next.context["hidden"] = "256";
  EXPECT_EQ(run_gate(base, next, {}).mismatches.at(0).key, "hidden");
}

TEST(Gate, JudgesEveryChangeOfStatus) {
  using Rows = std::vector<RecordedRow>;
  const Rows ok{row("b", 1)};
  const Rows wrong{untimed_row("b", Status::wrong)};
  const Rows skipped{untimed_row("b", Status::skipped)};
  struct Case {
    Rows base;
    Rows next;
    Finding finding;
    bool failed;
  };
  for (Case one : std::vector<Case>{{ok, {}, Finding::missing, true},
                                    {ok, skipped, Finding::missing, true},
                                    {ok, wrong, Finding::wrong, true},
                                    {{}, wrong, Finding::wrong, true},
                                    {wrong, wrong, Finding::still_wrong, false},
                                    {wrong, ok, Finding::fixed, false},
                                    {{}, ok, Finding::added, false},
                                    {skipped, ok, Finding::added, false},
                                    {skipped, {}, Finding::same, false}}) {
    one.base.push_back(row("a", 1));
    one.next.push_back(row("a", 1));
    const GateResult result = run_gate(gpu(one.base), gpu(one.next), {});
    EXPECT_EQ(result.rows.front().finding, one.finding);
    EXPECT_EQ(result.failed(), one.failed) << static_cast<int>(one.finding);
  }
  EXPECT_THAT([&] { run_gate(gpu({row("a", 1)}), gpu(ok), {}); }, is_refused_with("in common"));
  EXPECT_THAT([&] { run_gate(gpu(skipped), gpu(skipped), {}); }, is_refused_with("in common"));
}

TEST(Gate, RatiosCancelASlowerCardButNotASlowerKernel) {
  const RecordedRun base = gpu({row("g/1/lib", 10), row("g/1/a", 10), row("g/1/b", 10),
                                row("g/2/a", 10), row("lib/7", 10), row("mine/7", 10)});
  const RecordedRun next = gpu({row("g/1/lib", 20), row("g/1/a", 20), row("g/1/b", 22),
                                row("g/2/a", 20), row("lib/7", 20), row("mine/7", 20)});
  const GateResult result = run_gate(base, next, {.relative_to = "lib"});
  EXPECT_EQ(result.rows.front().name(), "g/1/b");
  EXPECT_NEAR(result.rows.front().change.value(), 0.1, 1e-9);
  EXPECT_EQ(result.count(Finding::slower), 1U);
  EXPECT_EQ(result.count(Finding::same), 2U);
  EXPECT_EQ(result.count(Finding::reference), 2U);
  EXPECT_EQ(result.count(Finding::no_reference), 1U);
  EXPECT_THAT([&] { run_gate(base, next, {.relative_to = "lob"}); }, is_refused_with("'lob'"));
  EXPECT_TRUE(run_gate(base, gpu({row("g/1/a", 10)}), {.relative_to = "lib"}).failed());
}

TEST(Gate, ANoisyReferenceMakesANoisyRatio) {
  const RecordedRun base = gpu({row("g/lib", 10, 0.3), row("g/a", 10)});
  const RecordedRun next = gpu({row("g/lib", 9, 0.3), row("g/a", 10)});
  EXPECT_EQ(run_gate(base, next, {.relative_to = "lib"}).count(Finding::noisy), 1U);
}

TEST(Gate, NotesSettingsThatBearOnTimes) {
  RecordedRun base = gpu({row("a", 1)});
  RecordedRun next = base;
  base.context = {{"device", "A"}, {"device_uuid", "1"}, {"date", "1"}, {"timing_mode", "burst"}};
  next.context = {{"device", "B"}, {"device_uuid", "2"}, {"date", "2"}, {"env_X", "1"}};
  std::vector<std::string> keys;
  for (const Mismatch& one : run_gate(base, next, {}).mismatches) keys.push_back(one.key);
  EXPECT_THAT(keys, testing::ElementsAre("device", "timing_mode", "env_X"));

  // A row's name does not say how it was quantized.
  next = base;
  base.context["scales"] = "channel";
  next.context["scales"] = "group";
  EXPECT_THAT(run_gate(base, next, {}).mismatches,
              testing::ElementsAre(testing::Field(&Mismatch::key, "scales")));
}

/// A process shifts each row as a whole, by as much as the floor allows, and its samples scatter.
RecordedRun simulated(std::mt19937& random, int rows, double scatter, double first_row_factor) {
  std::normal_distribution<double> normal;
  RecordedRun run = gpu({});
  for (int i = 0; i < rows; ++i) {
    RecordedRow& made = run.rows.emplace_back(RecordedRow{.name = std::to_string(i)});
    const double us = (i == 0 ? first_row_factor : 1) * std::exp(0.0035 * normal(random));
    for (int s = 0; s < 9; ++s) made.samples_us.push_back(us * std::exp(scatter * normal(random)));
    made.time_us = median(made.samples_us);
  }
  return run;
}

TEST(Gate, SimulatedRunsRaiseFewFalseAlarmsAndShowFivePercent) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  const auto failures = [&random](int rows, double scatter, double factor, double threshold) {
    int count = 0;
    for (int i = 0; i < 100; ++i) {
      const RecordedRun base = simulated(random, rows, scatter, 1);
      const RecordedRun next = simulated(random, rows, scatter, factor);
      count += run_gate(base, next, {.threshold = threshold}).failed() ? 1 : 0;
    }
    return count;
  };
  // With no threshold, only the allowance for the number of rows holds these down.
  EXPECT_LE(failures(100, 0.001, 1, 0), 4);
  EXPECT_LE(failures(100, 0.03, 1, 0), 4);
  EXPECT_GE(failures(20, 0.002, 1.05, 0.03), 98);
}

}  // namespace
}  // namespace gemmscope::test
