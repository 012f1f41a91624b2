#include <gmock/gmock.h>

#include "io/results/results.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

std::string one_row() { return " gemm 8x8x8 --device cpu --precision fp32"; }

/// Stands in for ncu and nsys: notes its arguments, runs the program, and writes a report.
const char* const kProfiler = R"(#!/bin/bash
echo "$@" >arguments
while [[ $1 != */gemmscope ]]; do
  case $1 in --export) report=$2 ;; --output=*) report=${1#*=} ;; esac
  shift
done
"$@" || exit 9
echo profiled >"$report"
cat answer
)";

class ProfileCommand : public ProgramTest {
 protected:
  void SetUp() override {
    if (gemmscope("list --device cpu").status == 3) GTEST_SKIP() << "this build has no oneDNN";
    for (const char* name : {"bin/ncu", "bin/nsys"}) {
      write_file(folder / name, kProfiler);
      permissions(folder / name, std::filesystem::perms::owner_all);
    }
  }

  [[nodiscard]] Outcome profile(const std::string& arguments, const std::string& answer) const {
    write_file(folder / "answer", answer);
    return shell("PATH=$PWD/bin:$PATH gemmscope profile " + arguments);
  }
};

TEST_F(ProfileCommand, ShowsNcusCountersBesideUnprofiledTimesAndKeepsTheReport) {
  const Outcome outcome = profile("-o 'my %p' --out run.json" + one_row(), R"csv(==PROF== Connected
"ID","Push/Pop_Range","Kernel Name","gpu__time_duration.sum","launch__registers_per_thread"
"","","","ns",""
"0","""<default domain>:gemm/8x8x8/fp32/onednn:none""","void chosen(int)","7,000,000,000","99"
)csv");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("onednn .* us .*\n +7.000 s +99 registers  chosen\n"));
  EXPECT_EQ(read_file(folder / "my %p.ncu-rep"), "profiled\n");
  const std::string arguments = read_file(folder / "arguments");
  EXPECT_THAT(arguments, HasSubstr("--nvtx-include gemmscope/ "));
  EXPECT_THAT(arguments, HasSubstr("--import-source yes --clock-control none --cache-control all"));
  EXPECT_LT(read_run(folder / "run.json").rows.at(0).time_us(), 1e6);
}

TEST_F(ProfileCommand, ATimelineGoesToNsightSystems) {
  const Outcome outcome = profile(one_row() + " --timeline", "");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(read_file(folder / "arguments"), HasSubstr("profile --trace=cuda,nvtx"));
  EXPECT_EQ(read_file(folder / "gemmscope.nsys-rep"), "profiled\n");
}

TEST_F(ProfileCommand, ResultsReachStdout) {
  const Outcome outcome = profile(one_row() + " --timeline --benchmark_out=/dev/stdout", "");
  EXPECT_THAT(outcome.out, HasSubstr("\"benchmarks\"")) << outcome.err;
}

TEST_F(ProfileCommand, ARefusalGetsTheRemedyAndLeavesTheOldReport) {
  write_file(folder / "gemmscope.ncu-rep", "NVR old");
  const Outcome outcome =
      profile(one_row() + " --lock-clocks --warm", "==ERROR== ERR_NVGPUCTRPERM -\n");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_EQ(read_file(folder / "gemmscope.ncu-rep"), "NVR old");
  EXPECT_THAT(read_file(folder / "arguments"), HasSubstr("control base --cache-control none"));
}

TEST_F(ProfileCommand, BadInputGetsOneLineAndStartsNoProfiler) {
  EXPECT_TRUE(refused(profile("", ""), "profile needs mlp or gemm"));
  EXPECT_TRUE(refused(profile("gemm 8x0x8", ""), "8x0x8"));
  EXPECT_TRUE(refused(profile(one_row() + " -o absent/x", ""), "cannot write"));
  EXPECT_TRUE(refused(profile(one_row() + " --timeline --lock-clocks", ""), "cannot go with"));
  EXPECT_TRUE(
      refused(shell("p=$(command -v gemmscope); PATH= CUDA_HOME=/absent $p profile" + one_row()),
              "install Nsight Compute", 3));
  EXPECT_EQ(profile(one_row() + " --benchmark_list_tests", "").out, "gemm/8x8x8/fp32/onednn\n");
  EXPECT_FALSE(exists(folder / "arguments"));
}

TEST_F(ProfileCommand, AStudyUnderAProfilerPrintsNoVerdict) {
  const Outcome outcome = shell("NSYS_PROFILING_SESSION_ID=1 gemmscope" + one_row());
  EXPECT_THAT(outcome.out, HasSubstr("No verdict"));
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("Verdict")));
}

}  // namespace
}  // namespace gemmscope::test
