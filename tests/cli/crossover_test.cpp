// gemmscope crossover, on whichever device this machine has.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "support/program.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CrossoverCommand : public ProgramTest {
 protected:
  [[nodiscard]] std::string search(const std::string& arguments) const {
    const Outcome outcome = gemmscope("crossover --benchmark_repetitions=1 " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
};

TEST_F(CrossoverCommand, SearchesBothLayersAndSquares) {
  const std::string out = search("--hidden 16 --up-to 2");
  EXPECT_THAT(out, AllOf(HasSubstr("Layer 1 (Bx16x27648), batch from 1 to 2"),
                         HasSubstr("Layer 2 (Bx10x16), batch from 1 to 2"), HasSubstr("Squares"),
                         HasSubstr("fp32 is bound by compute:"), Not(HasSubstr("unknown"))));
  EXPECT_THAT(lines_of(out), testing::Each(testing::SizeIs(testing::Le(100))));
}

TEST_F(CrossoverCommand, WritesItsRowsAndAnswers) {
  EXPECT_THAT(search("Bx8x24 --up-to 5 --precision fp32 --seed 9 --out run.json"),
              Not(HasSubstr("beats")));
  const auto file = nlohmann::json::parse(read_file(folder / "run.json"));
  EXPECT_EQ(file.at("context").at("seed"), "9");
  EXPECT_EQ(file.at("context").at("crossover_gemm_fp32_compute_bound"), "never");
  std::set<double> batches;
  for (const auto& row : file.at("benchmarks")) {
    if (row.contains("m")) batches.insert(row.at("m").get<double>());
  }
  EXPECT_THAT(batches, testing::ElementsAre(1, 2, 4, 5));
}

TEST_F(CrossoverCommand, RefusesBadInputBeforeMeasuring) {
  for (const auto& [arguments, cause] : {std::pair{"layer3", "not 'layer3'"},
                                         {"8x8x8 4x4x4", "not 2 shapes"},
                                         {"8x0x8", "'0'"},
                                         {"--up-to 0", "--up-to"},
                                         {"--kernel fastest", "unknown kernel 'fastest'"},
                                         {"square --up-to 1000000", "does not fit"},
                                         {"--out no/such.json", "no/such.json"},
                                         {"--benchmark_repetitions=0", "from 1 to"},
                                         {"--benchmark_filter=x", "crossover has no option"}}) {
    EXPECT_TRUE(refused(gemmscope(std::string("crossover ") + arguments), cause)) << arguments;
  }
}

}  // namespace
}  // namespace gemmscope::test
