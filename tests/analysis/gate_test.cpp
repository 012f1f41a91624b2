#include "analysis/gate/gate.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

#include "analysis/gate/noise.hpp"
#include "core/results/throttle.hpp"
#include "input_error.hpp"
#include "made_up.hpp"

namespace gemmscope::test {
namespace {

/// Nine samples, evenly from `1 - reach` to `1 + reach` times `us`.
Row row(const std::string& name, double us, double reach = 0.001) {
  Row made = foreign_row(name);
  made.set("kernel_error", 1e-4);
  for (int i = -4; i <= 4; ++i) made.samples.push_back({.device_us = us * (1 + reach * i / 4)});
  return made;
}

Row untimed_row(const std::string& name, Status status) {
  return untimed(foreign_row(name), status, "");
}

gemmscope::Run gpu(std::vector<Row> rows) {
  return {.device = {.backend = Backend::cuda},
          .context = {{kFormatKey, "1"}, {"backend", "cuda"}},
          .rows = std::move(rows)};
}

using Keys = std::map<std::string, std::string>;

/// A function that compares a run of one row with itself, under these keys.
auto gate_under(const Keys& before, const Keys& after) {
  return [=] {
    gemmscope::Run base = gpu({row("a", 1)});
    gemmscope::Run next = base;
    for (const auto& [key, value] : before) base.context[key] = value;
    for (const auto& [key, value] : after) next.context[key] = value;
    return run_gate(base, next, {}).failed();
  };
}

Finding finding(const Row& base, const Row& next, const GateOptions& options = {}) {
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

TEST(Gate, ALargeSlowdownIsNoPassWhateverMayExplainIt) {
  EXPECT_EQ(finding(row("a", 100, 0.4), row("a", 125, 0.4)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100, 0.4), row("a", 126, 0.4)), Finding::inconclusive);
  EXPECT_EQ(finding(row("a", 140, 0.4), row("a", 100, 0.4)), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100, 0.4), row("a", 140, 0.4), {.threshold = 0.5}), Finding::noisy);
  EXPECT_TRUE(run_gate(gpu({row("a", 100)}), gpu({row("a", 140)}), {.noise_floor = 0.5}).failed());
}

TEST(Gate, OneStraySampleHidesNothing) {
  Row next = row("a", 105);
  next.samples.back().device_us = 1000;
  EXPECT_EQ(finding(row("a", 100), next), Finding::slower);
}

TEST(Gate, TheFloorFollowsTheClock) {
  const auto transfer = [](const std::string& name, double after_us) {
    return finding(row("pipeline/1/bf16/" + name, 100), row("pipeline/1/bf16/" + name, after_us));
  };
  EXPECT_EQ(transfer("pinned", 101), Finding::same);
  EXPECT_EQ(transfer("pinned", 104), Finding::noisy);
  EXPECT_EQ(transfer("pinned", 110), Finding::slower);
  EXPECT_EQ(transfer("pageable", 110), Finding::noisy);
  EXPECT_EQ(transfer("pageable", 140), Finding::slower);
  EXPECT_EQ(finding(row("a", 100), row("a", 110), {.noise_floor = 0.05}), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), row("a", 104)), Finding::slower);
  EXPECT_FALSE(run_gate({.rows = {row("a", 100)}}, {.rows = {row("a", 104)}}, {}).failed());
}

TEST(Gate, AggregatesAndSingleSamplesHaveNoiseToo) {
  const auto summary = [](double us, std::optional<double> stddev) {
    Row made = foreign_row("a", {us});
    if (stddev) made.stated_deviation = {.stddev_us = *stddev, .repetitions = 9};
    return made;
  };
  EXPECT_EQ(finding(summary(100, 0.1), summary(106, 0.1)), Finding::slower);
  EXPECT_EQ(finding(summary(100, 9), summary(106, 9)), Finding::noisy);
  EXPECT_EQ(finding(summary(100, {}), summary(106, {})), Finding::noisy);
  EXPECT_EQ(finding(summary(100, {}), summary(120, {})), Finding::slower);
}

TEST(Gate, WaitingForCoresExplainsOneDirection) {
  Row crowded = row("a", 200);
  crowded.throttle_reasons = {std::string(kCrowded)};
  EXPECT_EQ(finding(row("a", 170), crowded), Finding::noisy);
  EXPECT_EQ(finding(row("a", 100), crowded), Finding::inconclusive);
  EXPECT_EQ(finding(crowded, row("a", 100)), Finding::noisy);
  EXPECT_EQ(finding(crowded, row("a", 400)), Finding::slower);
}

TEST(Gate, ADoubledErrorFailsEvenAFasterRow) {
  const auto with_error = [](double us, double error) {
    Row made = row("a", us);
    made.set("kernel_error", error);
    return made;
  };
  EXPECT_EQ(finding(with_error(100, 1e-4), with_error(50, 2e-4)), Finding::less_accurate);
  EXPECT_EQ(finding(with_error(100, 1e-4), with_error(100, 1.9e-4)), Finding::same);
  EXPECT_EQ(finding(with_error(100, 0), with_error(100, 1e-6)), Finding::less_accurate);
  EXPECT_EQ(finding(with_error(100, 0), with_error(100, 5e-8)), Finding::same);
}

TEST(Gate, AnotherAlgorithmOfTheSameLibraryMayHaveAnotherError) {
  const gemmscope::Run base = gpu({row("a", 100)});
  gemmscope::Run next = base;
  next.rows[0].set("kernel_error", 3e-4);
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
  Row before = row("pipeline/1/bf16/graph", 100);
  before.label = "simt, mapped";
  before.set("kernel_error", 2e-6);
  Row after = before;
  after.set("kernel_error", 3e-4);
  EXPECT_EQ(finding(before, after), Finding::less_accurate);
  after.label = "fused, mapped";
  EXPECT_EQ(finding(before, after, {.noise_floor = 0.005}), Finding::same);
}

TEST(Gate, AWorseRelErrorFailsEveryKindOfRow) {
  const auto grown = [](Row before, double factor, const std::string& label = "") {
    before.set("rel_error", 1e-3);
    Row after = before;
    after.set("rel_error", factor * 1e-3);
    after.label = label;
    return fails(finding(before, after));
  };
  for (const Row& one :
       {row("a", 1), row("pipeline/1", 1), untimed_row("emulated", Status::accuracy_only)}) {
    EXPECT_FALSE(grown(one, 1.9)) << one.name();
    EXPECT_TRUE(grown(one, 2)) << one.name();
    EXPECT_TRUE(grown(one, 30, "another kernel")) << one.name();
  }
  EXPECT_FALSE(grown(row("pipeline/1", 1), 7, "another kernel"));
}

TEST(Gate, RefusesSettingsThatChangeTheWorkOrItsTiming) {
  for (const char* key :
       {"timing_mode", "cache_mode", "hidden", "scales", "calibration", "fill", "seed",
        "data_source", "calibration_source", "weights_hash", "normalization"}) {
    EXPECT_THAT(gate_under({{key, "256"}}, {{key, "32"}}), is_refused_with(key, "'256'", "'32'"));
  }
  EXPECT_THAT(gate_under({}, {{"weights_hash", "1"}}), is_refused_with("weights_hash"));
  // The new run has more precisions.
  EXPECT_FALSE(gate_under({}, {{"scales", "default"}})());
  EXPECT_FALSE(gate_under({{"data_source", "a/test_X.bin"}}, {{"data_source", "/b/test_X.bin"}})());
  for (const char* key : {"device", "driver_version", "cublas_version", "commit", "tuned"}) {
    EXPECT_FALSE(gate_under({{key, "1"}}, {{key, "2"}})()) << key;
  }
}

TEST(Gate, RefusesRowsOfOneNameThatDidDifferentWork) {
  Row before = row("a", 1);
  before.flops = before.least_bytes = 8;
  Row after = before;
  after.least_bytes = 9;
  EXPECT_THAT([&] { finding(before, after); }, is_refused_with("least_bytes of 'a' is 8", "9"));
  after.flops = 16;
  EXPECT_THAT([&] { finding(before, after); }, is_refused_with("flops of 'a' is 8", "16"));
  EXPECT_EQ(finding(row("a", 1), after), Finding::same);
}

TEST(Gate, RefusesAChangeOfCallSpacing) {
  const Keys spaced{{kSpacingKey, kSpaced}};
  const Keys back_to_back{{kSpacingKey, kBackToBack}};
  const auto refusal = is_refused_with("--back-to-back continues an old baseline");
  EXPECT_THAT(gate_under({}, spaced), refusal);
  EXPECT_THAT(gate_under(spaced, back_to_back), refusal);
  EXPECT_FALSE(gate_under({}, back_to_back)());
  EXPECT_FALSE(gate_under({{"backend", "cpu"}}, {{"backend", "cpu"}, {kSpacingKey, kSpaced}})());
}

TEST(Gate, RefusesTimesThatDecideNothing) {
  const Keys dry{{kDryRunKey, "true"}};
  EXPECT_THAT(gate_under(dry, {}), is_refused_with("base run is a dry run"));
  EXPECT_THAT(gate_under({}, dry), is_refused_with("new run is a dry run"));
  EXPECT_THAT(gate_under({}, {{"env_CUDA_LAUNCH_BLOCKING", "1"}}), is_refused_with("BLOCKING"));
  EXPECT_FALSE(gate_under({}, {{"env_CUDA_LAUNCH_BLOCKING", "0"}})());
}

TEST(Gate, AnotherProgramsKeysMayMeanAnything) {
  const gemmscope::Run base{.context = {{"seed", "1"}, {kDryRunKey, "true"}},
                            .rows = {row("a", 1)}};
  const gemmscope::Run next{.context = {{"seed", "2"}, {kSpacingKey, kSpaced}},
                            .rows = {row("a", 1)}};
  EXPECT_FALSE(run_gate(base, next, {}).failed());
}

TEST(Gate, JudgesEveryChangeOfStatus) {
  using Rows = std::vector<Row>;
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
  EXPECT_THAT([&] { run_gate(gpu(skipped), gpu(ok), {}); }, is_refused_with("in common"));
}

TEST(Gate, RatiosCancelASlowerCardButNotASlowerKernel) {
  const gemmscope::Run base = gpu({row("g/1/lib", 10), row("g/1/a", 10), row("g/1/b", 10),
                                   row("g/2/a", 10), row("lib/7", 10), row("mine/7", 10)});
  const gemmscope::Run next = gpu({row("g/1/lib", 20), row("g/1/a", 20), row("g/1/b", 22),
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

TEST(Gate, TheReferenceOfASolveIsInFp64) {
  const auto solves = [](double rival_us) {
    gemmscope::Run run =
        gpu({made_up_row("fp64", "lib", rival_us), made_up_row("fp16", "mixed", 10)});
    for (Row& one : run.rows) one.case_name = "solve";
    return run;
  };
  const gemmscope::Run base = solves(20);
  const gemmscope::Run next = solves(10);
  EXPECT_EQ(run_gate(base, next, {.relative_to = "lib"}).count(Finding::slower), 1U);
}

TEST(Gate, ANoisyReferenceMakesANoisyRatio) {
  const gemmscope::Run base = gpu({row("g/lib", 10, 0.3), row("g/a", 10)});
  const gemmscope::Run next = gpu({row("g/lib", 9, 0.3), row("g/a", 10)});
  EXPECT_EQ(run_gate(base, next, {.relative_to = "lib"}).count(Finding::noisy), 1U);
}

TEST(Gate, NotesSettingsThatBearOnTimes) {
  gemmscope::Run base = gpu({row("a", 1)});
  gemmscope::Run next = base;
  base.context = {{"device", "A"}, {"device_uuid", "1"}, {"date", "1"}, {"tuned", "true"}};
  next.context = {{"device", "B"}, {"device_uuid", "2"}, {"date", "2"}, {"env_X", "1"}};
  std::vector<std::string> keys;
  for (const Mismatch& one : run_gate(base, next, {}).mismatches) keys.push_back(one.key);
  EXPECT_THAT(keys, testing::ElementsAre("device", "tuned", "env_X"));
}

/// A process shifts each row as a whole, by as much as the floor allows, and its samples scatter.
gemmscope::Run simulated(std::mt19937& random, int rows, double scatter, double first_row_factor) {
  std::normal_distribution<double> normal;
  gemmscope::Run run = gpu({});
  for (int i = 0; i < rows; ++i) {
    Row& made = run.rows.emplace_back(foreign_row(std::to_string(i)));
    const double us = (i == 0 ? first_row_factor : 1) * std::exp(0.0035 * normal(random));
    for (int s = 0; s < 9; ++s) {
      made.samples.push_back({.device_us = us * std::exp(scatter * normal(random))});
    }
  }
  return run;
}

TEST(Gate, SimulatedRunsRaiseFewFalseAlarmsAndShowFivePercent) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  const auto failures = [&random](int rows, double scatter, double factor, double threshold) {
    int count = 0;
    for (int i = 0; i < 100; ++i) {
      const gemmscope::Run base = simulated(random, rows, scatter, 1);
      const gemmscope::Run next = simulated(random, rows, scatter, factor);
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
