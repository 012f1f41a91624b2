#include "report/gate.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "made_up.hpp"
#include "report/document/quoting.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Row row(const std::string& name, double us, const std::string& label = "") {
  Row made = foreign_row(name, {us, us, us});
  made.label = label;
  return made;
}

TEST(Quoting, TextCannotLeaveItsSpanOrItsCell) {
  EXPECT_EQ(printable("a\n\x1b[2J\xC2\x9Bé"), R"(a\x0a\x1b[2J\x9bé)");
  EXPECT_EQ(printable(std::string(299, 'a') + "éé"), std::string(299, 'a') + "é...");
  EXPECT_EQ(markdown_code("@all <b>", true), "`@all <b>`");
  EXPECT_EQ(markdown_code("`a``", true), "``` `a`` ```");
  EXPECT_EQ(markdown_code(R"(a|b\|c)", true), R"(`a\|b\x5c\|c`)");
  EXPECT_EQ(markdown_code("a|b", false), "`a|b`");
}

TEST(GateReport, TheTableEndsWithFailuresAndTheVerdict) {
  const gemmscope::Run base{.rows = {row("slow", 100, "big"), row("gone", 5), row("level", 7)}};
  const gemmscope::Run next{.rows = {row("slow", 150, "small"), row("level", 7)}};
  EXPECT_EQ(squeezed(format_gate(run_gate(base, next, {}), {})),
            "row base new change noise finding "
            "level 7.000 us 7.000 us +0.0% 5.3% same "
            "slow 100.0 us 150.0 us +50.0% 5.3% slower ran as 'small', and before as 'big' "
            "gone 5.000 us - - - missing not in the new run "
            "The threshold is 3%. Regression: 1 missing, 1 slower, 1 same.");
}

TEST(GateReport, TheSummaryHasOnlyFailuresWorstFirstAndTheCounts) {
  const gemmscope::Run base{.rows = {row("slow", 100), row("slowest", 0.0004), row("level", 7)}};
  const gemmscope::Run next{.rows = {row("slow", 150), row("slowest", 0.0012), row("level", 7)}};
  EXPECT_EQ(squeezed(format_gate_summary(run_gate(base, next, {}), {})),
            "row base new change noise finding "
            "slowest 0.4000 ns 1.200 ns +200.0% 5.6% slower "
            "slow 100.0 us 150.0 us +50.0% 5.6% slower "
            "The threshold is 3%. Regression: 2 slower, 1 same.");
  EXPECT_EQ(format_gate_summary(run_gate(base, base, {}), {}),
            "The threshold is 3%.\nNo regression: 3 same.\n");
}

TEST(GateReport, TheSummaryFitsAScreenWhateverTheFilesHold) {
  const std::string wide(250, 'w');
  gemmscope::Run base;
  gemmscope::Run next;
  for (int i = 0; i < 200; ++i) {
    const std::string number = std::to_string(i);
    base.rows.push_back(row(wide + number, 1, wide));
    next.rows.push_back(row(wide + number, 2 + i, "\x1b" + wide));
    base.context[fmt::format("env_{}{}", wide, i)] = wide;
    next.context[fmt::format("env_{}{}", wide, i)] = std::string(99, '\n');
  }
  const GateResult result = run_gate(base, next, {});
  for (const std::string& text : {format_gate_warnings(result) + format_gate_summary(result, {}),
                                  format_gate_summary_markdown(result)}) {
    EXPECT_LE(std::ranges::count(text, '\n'), 60) << text;
    EXPECT_THAT(text, Not(testing::ContainsRegex("[^\n]{101}")));
    EXPECT_THAT(text, testing::AllOf(HasSubstr("w199 "), HasSubstr("more fail; --verbose"),
                                     HasSubstr("Regression: 200 slower")));
  }
}

TEST(GateReport, MarkdownQuotesEveryPieceOfAUsersText) {
  const gemmscope::Run base{.context = {{"device", "<a>"}},
                            .rows = {row("<b>|\n", 1), row("r", 1, "<c>")}};
  const gemmscope::Run next{
      .context = {{"env_<d>", "<e>"}},
      .rows = {untimed(foreign_row("<b>|\n"), Status::wrong, "<f>"), row("r", 2, "<g>")}};
  const std::string page = format_gate_markdown(run_gate(base, next, {}));
  EXPECT_THAT(page, testing::StartsWith("### Regression: 1 wrong, 1 slower\n"));
  for (const char* span :
       {"`<a>`", R"(| `<b>\|\x0a` |)", "`<c>`", "`env_<d>`", "`<e>`", "`<f>`", "`<g>`"}) {
    EXPECT_THAT(page, HasSubstr(span));
  }
  EXPECT_THAT(page, Not(HasSubstr("<details>")));
}

TEST(GateReport, MarkdownOfALargeRunFitsACommentAndKeepsTheFailure) {
  gemmscope::Run base;
  for (int i = 0; i < 3000; ++i) base.rows.push_back(row("row" + std::to_string(i), 1));
  gemmscope::Run next = base;
  next.rows.back() = row("row2999", 2);
  const std::string page = format_gate_markdown(run_gate(base, next, {}));
  EXPECT_LT(page.size(), 65'536U);
  EXPECT_LT(page.find("`row2999`"), page.find("<details>"));
  EXPECT_THAT(page, testing::EndsWith("the plain table has them all.\n\n</details>\n"));
}

TEST(GateReport, WarnsOfAPassThatMeansLittle) {
  const gemmscope::Run single{.rows = {foreign_row("a", {1})}};
  EXPECT_THAT(gate_warnings(run_gate(single, single, {})),
              testing::ElementsAre(HasSubstr("noise is assumed"), HasSubstr("too noisy")));
  const gemmscope::Run steady{.rows = {row("a", 1)}};
  EXPECT_THAT(gate_warnings(run_gate(steady, steady, {})), testing::IsEmpty());
}

}  // namespace
}  // namespace gemmscope::test
