#include <gmock/gmock.h>

#include "made_up.hpp"
#include "report/document/figures.hpp"
#include "report/document/quoting.hpp"
#include "report/render/html.hpp"
#include "report/render/markdown.hpp"
#include "report/render/terminal.hpp"
#include "report/render/wrap.hpp"

namespace gemmscope {
namespace {

using test::lines_of;
using testing::ElementsAre;

TEST(ReportText, ATimeKeepsItsWidthWhereRoundingCarries) {
  EXPECT_EQ(format_time(0.8), "0.800 us");
  EXPECT_EQ(format_time(9.9996), "10.00 us");
  EXPECT_EQ(format_time(999.94), "999.9 us");
  EXPECT_EQ(format_time(999.96), "1.000 ms");
  EXPECT_EQ(format_time(35572.1), "35.57 ms");
  EXPECT_EQ(format_time(12.5e6), "12.50 s");
}

TEST(ReportText, FormatsFigures) {
  EXPECT_EQ(format_ratio(0.0123), "0.012x");
  EXPECT_EQ(format_ratio(14.24), "14.2x");
  EXPECT_EQ(format_percent(99.97), "100%");
  EXPECT_EQ(format_error(0), "0");
  EXPECT_EQ(format_error(std::nullopt), "-");
  EXPECT_EQ(format_bytes(std::size_t{99} << 10U), "99 KiB");
  EXPECT_EQ(format_bytes(std::size_t{3} << 29U), "1.5 GiB");
}

TEST(ReportText, WrapsBetweenWordsUnderTheLead) {
  const std::string word(90, 'a');
  EXPECT_THAT(lines_of(wrap("Note: ", word + " fit\nnext")),
              ElementsAre("Note: " + word + " fit", "      next"));
}

TEST(ReportText, BreaksALongWordBetweenCharacters) {
  const std::string start(99, 'a');
  EXPECT_THAT(lines_of(wrap("", start + "éb")), ElementsAre(start, "éb"));
}

TEST(ReportText, TextAfterAFullLineGoesBelowIt) {
  const std::string lead(98, 'a');
  EXPECT_THAT(lines_of(wrap(lead, "label")), ElementsAre(lead, std::string(84, ' ') + "label"));
}

TEST(ReportText, NothingInANameActsOnATerminal) {
  // NOLINTNEXTLINE(misc-misleading-bidirectional): the marks are what is tested.
  const std::string name =
      // NOLINTNEXTLINE(misc-misleading-bidirectional): the marks are what is tested.
      "é\x1b[2J\x7f\xC2\x9B\xE2\x80\xAE\xE2\x81\xA6\x9B\xC0\x9B\xED\xA0\x80\xE2\x80";
  const std::string spelled = R"(é\x1b[2J\x7f\x9b\u202e\u2066\x9b\xc0\x9b\xed\xa0\x80\xe2\x80)";
  EXPECT_EQ(inert(name), spelled);
  EXPECT_EQ(wrap(name, ""), spelled + '\n');
  EXPECT_EQ(wrap("", name), spelled + '\n');
  EXPECT_EQ(align({.columns = {Column{name}}}).at(0), spelled);
  const Style style{.colour = true};
  EXPECT_EQ(style.inert_lines(style.bad(name + '\n')), style.bad(spelled + '\n'));
  EXPECT_EQ(Style().inert_lines("\x1b[1m\n"), "\\x1b[1m\n");
}

TEST(ReportText, ShortensALongNameInItsMiddle) {
  EXPECT_EQ(shortened("abcdefghij", 10), "abcdefghij");
  EXPECT_EQ(shortened("abcdefghijk", 10), "abc...hijk");
  EXPECT_EQ(shortened("éééééé", 9), "é...é");
}

TEST(ReportText, AlignsToTheWidestCell) {
  Table table{.columns = {{"name", kLeft}, {.heading = "n", .width = 2}}, .gap = 1};
  table.add({"longer", "1"});
  table.add({"x"});
  EXPECT_THAT(align(table), ElementsAre("name    n", "longer  1", "x     "));
}

TEST(ReportText, WritesAMetricInItsNotation) {
  EXPECT_EQ(to_plain(metric_figure("joules", 0.0045)), "4.500 mJ");
  EXPECT_EQ(to_plain(metric_figure("sm_mhz", 1980)), "1980 MHz");
  EXPECT_EQ(to_plain(metric_figure("spread", 0.012)), "1.2%");
  EXPECT_EQ(to_plain(metric_figure("peak_bytes", 0x1p32)), "4 GiB");
  EXPECT_EQ(to_plain(metric_figure("call_us", std::nullopt)), "-");
}

TEST(ReportText, OneSectionIsRenderedThreeWaysAndNoTextActsAsMarkup) {
  Table table{{{"name", kLeft}, {.heading = "time", .help = "of a call"}}};
  table.add({quote("<a>"), figure(2, Notation::time)});
  table.add({"<b>|", figure(std::nullopt, Notation::time)}).remark = headed("skipped: ", "why");
  const Sections sections{{"Title", {table, key_of(table)}, "id"}};
  EXPECT_THAT(lines_of(to_terminal(sections, {})),
              ElementsAre("", "Title", "name      time", "<a>   2.000 us",
                          "<b>|         - skipped: why", "time: of a call."));
  EXPECT_THAT(to_markdown(Document{.findings = sections}),
              testing::HasSubstr("| `<a>` | 2.000 us |  |\n| \\<b>\\| |  | skipped: why |\n"));
  EXPECT_THAT(to_html(sections),
              testing::AllOf(testing::StartsWith(R"(<section id="id"><h2>Title)"),
                             testing::HasSubstr(R"("help":"of a call")"),
                             testing::Not(testing::ContainsRegex("<[ab]>"))));
}

}  // namespace
}  // namespace gemmscope
