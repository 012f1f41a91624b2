// No command destroys a file, or another run's results.

#include <gmock/gmock.h>

#include <set>
#include <utility>

#include "io/results/results.hpp"
#include "io/tensors/npy.hpp"
#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class OutputFiles : public ProgramTest {
 protected:
  static std::string quick(const std::string& arguments) {
    return "gemmscope gemm --precision fp32 --benchmark_dry_run " + arguments;
  }

  void expect_kept(const char* file, const std::string& script, const std::string& cause) const {
    const std::string before = read_file(folder / file);
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_EQ(outcome.out, "") << script;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << script;
    EXPECT_EQ(read_file(folder / file), before) << script;
  }

  [[nodiscard]] std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      names.insert(file.path().filename().string());
    }
    return names;
  }

  /// Starts a run that holds its files while it waits to open the pipe `hold`, and runs `script`.
  [[nodiscard]] Outcome during_a_run(const std::string& script) const {
    return shell("mkfifo hold; " + quick("8x8x8 --out run.json --benchmark_out=hold") +
                 " >/dev/null 2>&1 & until [ -e run.json ] || ! kill -0 $!; do sleep 0.01; done; " +
                 script);
  }
};

TEST_F(OutputFiles, AnInputIsKeptUnderAnyName) {
  // The first columns of a result file are a list too, so its kind does not protect it.
  ASSERT_EQ(
      shell(quick("8x8x8 --out all.csv") +
            "; cut -d, -f1-7 all.csv >list.csv; ln -s list.csv soft.csv; ln list.csv hard.csv")
          .status,
      0);
  for (const char* arguments :
       {"list.csv --out list.csv", "list.csv --out \"$PWD\"/./list.csv", "list.csv --out soft.csv",
        "soft.csv --out hard.csv", "list.csv --benchmark_out=list.csv",
        "- --out list.csv <list.csv", "list.csv --benchmark_out=/dev/fd/3 3>>list.csv"}) {
    expect_kept("list.csv", quick(arguments), "one of the inputs");
  }
  write_file(folder / "k.cpp", "// A kernel\n");
  expect_kept("k.cpp", quick("8x8x8 --plugin k.cpp --benchmark_out=k.cpp"), "one of the inputs");
  write_npy(folder / "a.npy", std::vector{1.0F}, 1, 1);
  expect_kept("a.npy", "gemmscope solve --matrix a.npy --rhs a.npy -o ./a.npy",
              "one of the inputs");
}

TEST_F(OutputFiles, AFileOfAnotherKindIsKeptByEveryCommand) {
  for (const auto& [file, command] : std::vector<std::pair<const char*, std::string>>{
           {"a.json", "mlp --out a.json"},
           {"a.csv", "gemm 8x8x8 --out a.csv"},
           {"b.json.partial", "gemm 8x8x8 --out b.json"},
           {"notes", "gemm 8x8x8 --benchmark_out=notes"},
           {"a.json", "gemm 8x8x8 --device all --out a.json"},
           {"a.json", "crossover --out a.json"},
           {"a.json", "train --out a.json"},
           {"a.json", "solve --out a.json"},
           {"a.json", "solve --matrix m.npy --rhs r.npy -o x.npy --out a.json"},
           {"a.npy", "solve --matrix m.npy --rhs r.npy -o a.npy"},
           {"a.npy", "mlp --save-logits a.npy"},
           {"a.safetensors", "train --data data -o a.safetensors"},
           {"README.md", "report run.json -o README.md"},
           {"index.html", "report run.json -o index.html"},
           {"a.ncu-rep", "profile gemm 8x8x8 -o a"},
           {"a.nsys-rep", "profile gemm 8x8x8 --timeline -o a"}}) {
    write_file(folder / file, R"({"context": {"gemmscope": 1}, "benchmarks": []})");
    expect_kept(file, "timeout 60 gemmscope " + command, "holds something other than");
  }
}

TEST_F(OutputFiles, ARerunReplacesItsOwnFilesAndEmptyOnes) {
  const std::string run =
      quick("8x8x8 --out a.json --out a.csv --benchmark_out=8x8x8") +
      " && gemmscope report a.json -o a.md && gemmscope report a.json -o a.html && gemmscope"
      " --hidden 8 --batch 1 --precision fp32 --benchmark_dry_run --save-logits a.npy";
  const Outcome outcome = shell("touch a.json a.csv a.md a.npy; " + run + " && " + run);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(files(), ElementsAre("8x8x8", "a.csv", "a.html", "a.json", "a.md", "a.npy"));
}

TEST_F(OutputFiles, ADescriptorIsWrittenInPlace) {
  const std::string run = quick("8x8x8 --benchmark_out_format=csv --benchmark_out=");
  for (const std::string& script :
       {"echo before >log; " + run + "/dev/stdout >>log; echo after >>log",
        "{ echo before; " + run + "/dev/stdout; echo after; } >log",
        "{ echo before >&5; " + run + "/dev/fd/5; echo after >&5; } 5>log"}) {
    EXPECT_EQ(shell(script).status, 0);
    EXPECT_THAT(read_file(folder / "log"),
                AllOf(StartsWith("before\n"), HasSubstr("\nname,status,time_us,"),
                      testing::EndsWith("\nafter\n")))
        << script;
  }
  expect_kept("log", run + "/dev/fd/5 5<log", "Bad file descriptor");
  expect_kept("log", run + "/dev/fd/3 --out run.json 3>&-", "Bad file descriptor");
}

TEST_F(OutputFiles, TwoOptionsCannotNameOneFile) {
  std::filesystem::create_symlink("a.json", folder / "link.csv");
  for (const auto& [arguments, cause] :
       {std::pair{"--out a.json --out ./a.json", "--out names it twice"},
        {"--out a.json --out link.csv", "--out names it twice"},
        {"--out a.json --benchmark_out=a.json", "--out and --benchmark_out"},
        {"--out a.json --benchmark_out=a.json.partial", "--out and --benchmark_out"},
        {"--benchmark_out=a.npy --save-logits a.npy", "--benchmark_out and --save-logits"},
        {"--out b.json >b.json", "stdout and --out"}}) {
    EXPECT_TRUE(refused(shell(std::string("timeout 60 gemmscope ") + arguments), cause));
  }
  EXPECT_THAT(files(), ElementsAre("b.json", "link.csv"));
}

TEST_F(OutputFiles, AShardReplacesOnlyItself) {
  const std::string run = quick("8x8x8 9x8x8 --shard ");
  const std::string first = run + "1/2 --out a.json --out a.csv";
  ASSERT_EQ(shell(first + " && " + first).status, 0);
  expect_kept("a.json", run + "2/2 --out a.json", "it holds shard 1/2");
  expect_kept("a.csv", run + "2/2 --out a.csv", "it holds shard 1/2");
  expect_kept("a.json", run + "2/2 --benchmark_out=a.json", "it holds shard 1/2");
}

TEST_F(OutputFiles, OfTwoRunsAtOnceTheSecondIsRefused) {
  EXPECT_TRUE(refused(during_a_run(quick("9x8x8 --out ./run.json") +
                                   "; status=$?; cat hold >/dev/null; wait; exit $status"),
                      "another run is writing it"));
  EXPECT_EQ(read_run(folder / "run.json").rows.at(0).size, "8x8x8");
}

TEST_F(OutputFiles, AKilledRunHoldsNoFile) {
  const Outcome outcome = during_a_run("kill -KILL $!; wait; " + quick("9x8x8 --out run.json"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(files(), ElementsAre("hold", "run.json", "run.json.partial.1"));
}

TEST_F(OutputFiles, ASecondInterruptLeavesOnlyTheResults) {
  EXPECT_EQ(during_a_run("kill -INT $!; sleep 0.2; kill -INT $!; wait $!").status, 130);
  EXPECT_THAT(files(), ElementsAre("hold", "run.json", "run.json.partial"));
}

TEST_F(OutputFiles, ALimitOnFileSizeGivesAnErrorAndNoStrayFile) {
  const Outcome outcome =
      shell("(ulimit -f 1; " + quick("8x8x8 --out run.json") + "; echo status $?) 2>&1 | cat");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("error: cannot write 'run.json': File too large"),
                                 HasSubstr("status 2")));
  EXPECT_THAT(files(), testing::IsEmpty());
}

}  // namespace
}  // namespace gemmscope::test
