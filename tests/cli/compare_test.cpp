#include <gmock/gmock.h>

#include <functional>

#include "core/results/throttle.hpp"
#include "io/results/results.hpp"
#include "made_up.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CompareCommand : public ProgramTest {
 protected:
  CompareCommand() { write("base.json", {{"cublas", 100}, {"mma", 100}}); }

  void write(const std::string& file, const std::map<std::string, double>& times,
             const std::map<std::string, std::string>& context = {}) const {
    gemmscope::Run run = made_up_run();
    for (const auto& [key, value] : context) run.context[key] = value;
    for (const auto& [kernel, us] : times) {
      run.rows.push_back(made_up_row("bf16", kernel, us));
      run.rows.back().samples.assign(9, {4, us, 1});
    }
    write_results(folder / file, run);
  }

  [[nodiscard]] int status(const std::map<std::string, double>& times,
                           const std::string& options = "") const {
    write("new.json", times);
    return gemmscope("compare base.json new.json " + options).status;
  }
};

TEST_F(CompareCommand, FailsASlowerOrMissingRowAndPassesAFasterOrNewOne) {
  EXPECT_EQ(status({{"cublas", 100.4}, {"mma", 99.7}}), 0);
  EXPECT_EQ(status({{"cublas", 100}, {"mma", 105}}), 1);
  EXPECT_EQ(status({{"cublas", 100}, {"mma", 50}}), 0);
  EXPECT_EQ(status({{"cublas", 100}}), 1);
  EXPECT_EQ(status({{"cublas", 100}, {"mma", 100}, {"wgmma", 900}}), 0);
  EXPECT_EQ(status({{"wgmma", 100}}), 2);
}

TEST_F(CompareCommand, EachOptionReachesTheGate) {
  const std::map<std::string, double> slower{{"cublas", 108}, {"mma", 108}};
  EXPECT_EQ(status(slower, "--threshold 7"), 1);
  EXPECT_EQ(status(slower, "--threshold 9%"), 0);
  EXPECT_EQ(status(slower, "--noise-floor 5"), 0);
  EXPECT_EQ(status(slower, "--relative-to cublas"), 0);
  const Outcome markdown = gemmscope("compare --markdown base.json new.json");
  EXPECT_EQ(markdown.status, 1);
  EXPECT_THAT(markdown.out, testing::StartsWith("### Regression: 2 slower\n"));
}

TEST_F(CompareCommand, OnlyVerbosePrintsRowsThatPass) {
  write("new.json", {{"cublas", 100}, {"mma", 200}});
  for (const std::string format : {"", " --markdown"}) {
    EXPECT_THAT(gemmscope("compare base.json new.json" + format).out,
                AllOf(HasSubstr("/bf16/mma"), Not(HasSubstr("/bf16/cublas"))));
    EXPECT_THAT(gemmscope("compare base.json new.json --verbose" + format).out,
                AllOf(HasSubstr("/bf16/mma"), HasSubstr("/bf16/cublas")));
  }
}

TEST_F(CompareCommand, JudgesWhatARowRecordsBesidesItsTime) {
  const Row timed = made_up_row("bf16", "mma", 100);
  const Row emulated = untimed(made_up_row("fp8", "emulated", 1), Status::accuracy_only, "");
  write_results(folder / "base.json", made_up_run({timed, emulated}));
  const auto compare = [&](std::size_t changed, const std::function<void(Row&)>& change) {
    gemmscope::Run run = made_up_run({timed, emulated});
    change(run.rows.at(changed));
    write_results(folder / "new.json", run);
    return gemmscope("compare base.json new.json");
  };
  EXPECT_TRUE(refused(compare(0, [](Row& row) { row.flops *= 2; }), "different work: flops"));
  EXPECT_TRUE(refused(compare(0, [](Row& row) { row.least_bytes *= 2; }), "least_bytes"));
  for (const std::size_t changed : {0U, 1U}) {
    const Outcome worse = compare(changed, [](Row& row) { row.set("rel_error", 3e-2); });
    EXPECT_EQ(worse.status, 1);
    EXPECT_THAT(worse.out, HasSubstr("rel_error rose from 1.0e-03 to 3.0e-02"));
  }
  const Outcome crowded = compare(0, [](Row& row) {
    row.samples.assign(9, {4, 310, 1});
    row.throttle_reasons.emplace_back(kCrowded);
  });
  EXPECT_EQ(crowded.status, 1);
  EXPECT_THAT(crowded.out, testing::EndsWith("Inconclusive: 1 inconclusive, 1 same.\n"));
}

TEST_F(CompareCommand, WarnsOnStderrAndReadsAPipe) {
  write("new.json", {{"cublas", 100}, {"mma", 100}}, {{"tuned", "true"}});
  const Outcome outcome = shell("cat base.json | gemmscope compare /dev/stdin new.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("'tuned' differs: not set in the base run"));
  EXPECT_THAT(outcome.out, testing::EndsWith("No regression: 2 same.\n"));
}

TEST_F(CompareCommand, RefusesBadInputInOneLine) {
  write("run.csv", {{"mma", 1}});
  write("ncu.json", {{"mma", 1}}, {{"env_CUDA_INJECTION64_PATH", "libtool.so"}});
  write("dry.json", {{"mma", 1}}, {{kDryRunKey, "true"}});
  write("spaced.json", {{"mma", 1}}, {{kSpacingKey, kSpaced}});
  write("warm.json", {{"mma", 1}}, {{"cache_mode", "warm"}});
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"base.json", "two result files"},
           {"base.json absent.json", "cannot read 'absent.json'"},
           {"run.csv base.json", "--out FILE.json"},
           {"base.json dry.json", "dry run"},
           {"base.json spaced.json", "--back-to-back continues an old baseline"},
           {"base.json warm.json", "timed in different ways: cache_mode is 'cold'"},
           {"base.json ncu.json", "new run was timed under a profiler"},
           {"ncu.json base.json", "base run was timed under a profiler"},
           {"base.json base.json --threshold -1", "--threshold"},
           {"base.json base.json --noise-floor nan", "--noise-floor"},
           {"base.json base.json --relative-to cublass", "'cublass'"}}) {
    EXPECT_TRUE(refused(gemmscope("compare " + arguments), cause)) << arguments;
  }
}

TEST_F(CompareCommand, TellsThePublishedCardFromASlowerOne) {
  std::filesystem::copy_file(published_study(), folder / "study.json");
  write_results(folder / "slower.json", on_a_slower_card(read_run(published_study()), 1.4));
  const Outcome same = gemmscope("compare study.json study.json");
  EXPECT_EQ(same.status, 0) << same.err;
  const Outcome slower = gemmscope("compare study.json slower.json");
  EXPECT_EQ(slower.status, 1);
  EXPECT_THAT(slower.err, HasSubstr("'device' differs"));
}

}  // namespace
}  // namespace gemmscope::test
