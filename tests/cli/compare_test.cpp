#include <gmock/gmock.h>

#include "io/results.hpp"
#include "made_up.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

class CompareCommand : public ProgramTest {
 protected:
  CompareCommand() { write("base.json", {{"cublas", 100}, {"mma", 100}}); }

  void write(const std::string& file, const std::map<std::string, double>& times,
             const std::map<std::string, std::string>& context = {}) const {
    gemmscope::Run run = made_up_run();
    for (const auto& [key, value] : context) run.context[key] = value;
    for (const auto& [kernel, us] : times) {
      run.results.push_back(made_up_row("bf16", kernel, us));
      run.results.back().samples.assign(9, {4, us, 1});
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

TEST_F(CompareCommand, WarnsOnStderrAndReadsAPipe) {
  write("new.json", {{"cublas", 100}, {"mma", 100}}, {{"timing_mode", "sustained"}});
  const Outcome outcome = shell("cat base.json | gemmscope compare /dev/stdin new.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("'timing_mode' differs: 'burst' in the base run"));
  EXPECT_THAT(outcome.out, testing::EndsWith("No regression: 2 same.\n"));
}

TEST_F(CompareCommand, RefusesBadInputInOneLine) {
  write("run.csv", {{"mma", 1}});
  write("ncu.json", {{"mma", 1}}, {{"env_CUDA_INJECTION64_PATH", "libtool.so"}});
  write_file(folder / "huge.json", "");
  std::filesystem::resize_file(folder / "huge.json", (std::size_t{128} << 20U) + 1);
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"base.json", "two result files"},
           {"base.json absent.json", "cannot read 'absent.json'"},
           {"run.csv base.json", "--out FILE.json"},
           {"base.json huge.json", "line 1 is not JSON"},
           {"base.json ncu.json", "new run was timed under a profiler"},
           {"ncu.json base.json", "base run was timed under a profiler"},
           {"base.json base.json --threshold -1", "--threshold"},
           {"base.json base.json --noise-floor nan", "--noise-floor"},
           {"base.json base.json --relative-to cublass", "'cublass'"}}) {
    EXPECT_TRUE(refused(gemmscope("compare " + arguments), cause)) << arguments;
  }
}

TEST_F(CompareCommand, TellsThePublishedCardsApart) {
  const auto compare = [this](const char* base, const char* next) {
    const std::filesystem::path results = source_dir() / "docs/results";
    return gemmscope("compare '" + (results / base).string() + "' '" + (results / next).string() +
                     "'");
  };
  const Outcome same = compare("H100.json", "H100.json");
  EXPECT_EQ(same.status, 0);
  EXPECT_EQ(same.err, "");
  const Outcome slower = compare("H200.json", "H100.json");
  EXPECT_EQ(slower.status, 1);
  EXPECT_THAT(slower.err, HasSubstr("'device' differs"));
}

}  // namespace
}  // namespace gemmscope::test
