// Runs that are cut short, and --resume.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/results/results.hpp"
#include "support/devices.hpp"
#include "support/earlier.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

constexpr const char* kStudy =
    "OMP_NUM_THREADS=1 gemmscope gemm $(seq -f 32x32x%g 8 8 160) --precision fp32 "
    "--benchmark_repetitions=3 "
    "--out run.json";

class Resume : public ProgramTest {
 protected:
  void SetUp() override { write_file(folder / "run.json", kEarlierResults); }

  /// Sends `signal` once the fourth group has begun.
  Outcome cut_short(const std::string& signal) {
    Outcome outcome = shell(kStudy + std::string(" --verbose 2>log & ") +
                            "until grep -qs '^.4/20' log || ! kill -0 $!; do sleep 0.01; done; "
                            "kill -" +
                            signal + " $!; wait $!");
    outcome.err = read_file(folder / "log");
    return outcome;
  }

  void expect_to_finish() {
    EXPECT_EQ(read_file(folder / "run.json"), kEarlierResults);
    const gemmscope::Run partial = read_run(folder / "run.json.partial");
    EXPECT_EQ(partial.text_of("incomplete"), "true");

    const Outcome resumed = shell(kStudy + std::string(" --resume"));
    ASSERT_EQ(resumed.status, 0) << resumed.err;
    EXPECT_FALSE(exists(folder / "run.json.partial"));
    const gemmscope::Run whole = read_run(folder / "run.json");
    EXPECT_EQ(whole.text_of("incomplete"), "");
    EXPECT_EQ(whole.text_of("resumed"), partial.text_of("date"));
    std::vector<std::string> names;
    names.reserve(whole.rows.size());
    for (const Row& row : whole.rows) names.push_back(row.name());
    EXPECT_EQ(names, lines_of(shell(kStudy + std::string(" --benchmark_list_tests")).out));
    // Rows that ran again would have other times.
    ASSERT_LT(partial.rows.size(), whole.rows.size());
    for (std::size_t i = 0; i < partial.rows.size(); ++i) {
      const Row& kept = partial.rows[i];
      if (kept.status == Status::ok) {
        EXPECT_EQ(kept.time_us(), whole.rows[i].time_us());
      }
    }
  }

  [[nodiscard]] nlohmann::json json(const char* name) const {
    return nlohmann::json::parse(read_file(folder / name));
  }
};

TEST_F(Resume, AfterAnInterrupt) {
  const Outcome outcome = cut_short("INT");
  EXPECT_EQ(outcome.status, 130);
  EXPECT_THAT(outcome.err, HasSubstr("kept in 'run.json.partial': add --resume"));
  expect_to_finish();
}

TEST_F(Resume, AfterAKill) {
  EXPECT_EQ(cut_short("KILL").status, 137);
  expect_to_finish();
}

TEST_F(Resume, AfterTheDiskFilledUp) {
  const Outcome outcome = shell("ulimit -f 48; " + std::string(kStudy) + " >/dev/null");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("warning: cannot write 'run.json.partial'"));
  expect_to_finish();
}

TEST_F(Resume, RefusesAnotherRunAndLeavesItsFile) {
  cut_short("KILL");
  const std::string kept = read_file(folder / "run.json.partial");
  for (const auto& [change, cause] : {std::pair{"--seed 2", R"(the seed was "1", and is "2")"},
                                      {"--warm", "cache_mode"},
                                      {"8x8x8", "other rows are selected"},
                                      {"--benchmark_repetitions=4", "--benchmark_repetitions"},
                                      {"--output-type fp32", "--output-type"}}) {
    const Outcome outcome = shell(kStudy + std::string(" --resume ") + change);
    EXPECT_EQ(outcome.status, 2) << change;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(read_file(folder / "run.json.partial"), kept);
  }
  nlohmann::json moved = json("run.json.partial");
  moved["context"].at("resume device") = "\"Another\"";
  write_file(folder / "run.json.partial", moved.dump());
  EXPECT_THAT(shell(kStudy + std::string(" --resume")).err,
              HasSubstr("the device was \"Another\""));
  write_file(folder / "run.json.partial", kept.substr(0, kept.size() / 2));
  EXPECT_THAT(shell(kStudy + std::string(" --resume")).err, HasSubstr("cannot read"));
  EXPECT_EQ(read_file(folder / "run.json"), kEarlierResults);
}

TEST_F(Resume, RefusesAnotherBuildOfOneCommit) {
  cut_short("KILL");
  const Outcome outcome =
      shell("cp \"$(command -v gemmscope)\" . && echo >>gemmscope && PATH=.:$PATH " +
            std::string(kStudy) + " --resume");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("the build was"));
}

TEST_F(Resume, TakesTheFullestOfSeveralFiles) {
  cut_short("KILL");
  std::filesystem::rename(folder / "run.json.partial", folder / "fewer");
  std::filesystem::create_symlink("/dev/full", folder / "full.csv");
  ASSERT_EQ(shell(kStudy + std::string(" --out b.csv --out full.csv")).status, 2);
  std::filesystem::rename(folder / "fewer", folder / "run.json.partial");
  EXPECT_THAT(shell(kStudy + std::string(" --out b.csv --resume")).err,
              HasSubstr("rows from 'b.csv.partial'"));
}

TEST_F(Resume, ImagesAreKnownByTheirContents) {
  std::filesystem::create_symlink("/dev/full", folder / "full.csv");
  const std::string run = "mlp --batch 1 --hidden 8 --precision fp32 --out run.json --data ";
  write_images(1, "first", 1);
  ASSERT_THAT(gemmscope(run + "first --out full.csv").err, HasSubstr("add --resume"));
  write_images(1, "first", 2);
  EXPECT_THAT(gemmscope(run + "first --resume").err, HasSubstr("the data was"));
  write_images(1, "moved", 1);
  EXPECT_THAT(gemmscope(run + "moved --resume").err, HasSubstr("taking"));
}

TEST_F(Resume, AnIncompleteRunIsReportedButNeverPassed) {
  cut_short("KILL");
  ASSERT_EQ(gemmscope("gemm 32x32x8 --precision fp32 --out whole.json").status, 0);
  EXPECT_TRUE(refused(gemmscope("compare whole.json run.json.partial"), "new run is incomplete"));
  EXPECT_TRUE(refused(gemmscope("compare run.json.partial whole.json"), "base run is incomplete"));
  const Outcome report = gemmscope("report run.json.partial -o report.md");
  EXPECT_EQ(report.status, 0);
  EXPECT_THAT(read_file(folder / "report.md"), HasSubstr("did not finish"));
}

TEST_F(Resume, WithNothingToResume) {
  EXPECT_TRUE(refused(gemmscope("gemm 8x8x8 --resume"), "--resume needs the --out"));
  const Outcome fresh = gemmscope("gemm 8x8x8 --precision fp32 --resume --out run.json");
  EXPECT_EQ(fresh.status, 0);
  EXPECT_THAT(fresh.err, HasSubstr("starts at the beginning"));
}

TEST_F(Resume, ANewRunKeepsTheUnfinishedOnes) {
  cut_short("KILL");
  const std::string kept = read_file(folder / "run.json.partial");
  write_file(folder / "run.json.partial.1", "older");
  const Outcome outcome = gemmscope("gemm 8x8x8 --precision fp32 --out run.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("is now in 'run.json.partial.2'"));
  EXPECT_EQ(read_file(folder / "run.json.partial.1"), "older");
  EXPECT_EQ(read_file(folder / "run.json.partial.2"), kept);
}

TEST_F(Resume, KeepsAnotherRunBesideASecondFile) {
  cut_short("KILL");
  write_file(folder / "b.csv.partial", kEarlierResults);
  EXPECT_EQ(shell(kStudy + std::string(" --out b.csv --resume")).status, 0);
  EXPECT_EQ(read_file(folder / "b.csv.partial.1"), kEarlierResults);
  EXPECT_FALSE(exists(folder / "run.json.partial.1"));
}

// The second file cannot be written, so the run ends with all of its rows kept.
TEST_F(Resume, EveryCommandGetsItsRowsBackAsTheyWere) {
  std::filesystem::create_symlink("/dev/full", folder / "full.csv");
  for (const std::string command :
       {"mlp --batch 1,2 --hidden 8 --precision fp32,fp8,bf16-sparse",
        "train --batch 4,8 --hidden 8", "solve --n 64,96", "crossover 4x16x16 --up-to 4"}) {
    SCOPED_TRACE(command);
    const std::string run =
        "OMP_NUM_THREADS=1 gemmscope " + command + " --benchmark_repetitions=3 --out run.json";
    ASSERT_THAT(shell(run + " --out full.csv").err, HasSubstr("cannot write 'full.csv'"));
    const auto rows = [&] {
      nlohmann::json file = json("run.json");
      // These are against ceilings that each process measures.
      for (nlohmann::json& entry : file["benchmarks"]) {
        entry.erase("compute_sol_pct");
        entry.erase("memory_sol_pct");
      }
      return std::pair{file["benchmarks"], file["untimed"]};
    };
    const auto before = rows();
    const Outcome resumed = shell(run + " --resume");
    EXPECT_THAT(resumed.err, HasSubstr("taking"));
    const auto after = rows();
    EXPECT_EQ(nlohmann::json::diff(before.first, after.first).dump(), "[]");
    EXPECT_EQ(before.second, after.second);
  }
}

TEST_F(Resume, AnotherProcessOnTheGpuIsRecorded) {
  // This process is the other one.
  const RealDevice& gpu = real_device(Backend::cuda);
  if (!gpu.device) GTEST_SKIP() << gpu.why_absent;
  const Outcome outcome = gemmscope("gemm 8x8x8 --precision fp32 --out run.json");
  EXPECT_THAT(outcome.err, HasSubstr("using this GPU"));
  EXPECT_NE(read_run(folder / "run.json").text_of("other_processes"), "");
}

}  // namespace
}  // namespace gemmscope::test
