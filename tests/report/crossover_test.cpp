#include "report/cases/crossover.hpp"

#include <gmock/gmock.h>

#include "made_up.hpp"

namespace gemmscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(CrossoverReport, AnIntervalHoldsTheFirstOrLastSizeThatWins) {
  EXPECT_EQ(format_crossover({.wins = Wins::always}), "always");
  EXPECT_EQ(format_crossover({.wins = Wins::never}), "never");
  EXPECT_EQ(format_crossover({Wins::sometimes, {{2, 3, true}, {96, 104, false}, {256, 288, true}}}),
            "from 3, up to 96-103, from 257-288");
}

TEST(CrossoverReport, ShowsTheEvidenceAndEachAnswerBesideItsPrediction) {
  SweepResult result{
      .sweep = {.case_name = "layer1", .n = 8, .k = 9, .range = {.last = 2}},
      .findings = {{.precision = "bf16",
                    .measured = Crossover{Wins::sometimes, {{1, 2, true}}},
                    .predicted = Crossover{.wins = Wins::always}},
                   {.question = Question::compute_bound, .precision = "fp32"}},
      .rows = {made_up_row("fp32", "simt", 400),
               untimed(made_up_row("bf16", "mma", 1), Status::wrong, "it is off by one"),
               made_up_row("fp32", "simt", 500, 2), made_up_row("bf16", "mma", 200, 2)}};
  result.rows.back().set("cast_us", 50);
  EXPECT_THAT(squeezed(format_sweep(result, made_up_run(), {})),
              AllOf(HasSubstr("Layer 1 (Bx8x9), batch from 1 to 2"),
                    HasSubstr("2 500.0 us simt 40.0% 20.0% 250.0 us mma 10.0% 50.0% 2.00x"),
                    HasSubstr("bf16/mma WRONG: it is off by one"),
                    HasSubstr("bf16 on Tensor Cores beats fp32: from 2 (roofline: always)"),
                    HasSubstr("fp32 is bound by compute: unknown (roofline: unknown)")));
}

}  // namespace
}  // namespace gemmscope::test
