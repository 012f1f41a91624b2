#include "report/render/fit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "report/document/figures.hpp"
#include "report/render/terminal.hpp"
#include "report/render/wrap.hpp"

namespace gemmscope {

std::size_t height_of(const Sections& sections) { return count_lines(to_terminal(sections, {})); }

std::string fit_screen(const std::vector<ScreenPart>& parts, std::size_t lines, Style style) {
  std::vector<std::string> chosen(parts.size());
  std::size_t used = 0;
  for (const Priority priority : {Priority::always, Priority::highest, Priority::high,
                                  Priority::medium, Priority::low, Priority::lowest}) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const Form& form : parts[i]) {
        if (form.priority != priority) continue;
        std::string text = to_terminal(form.sections, style);
        const std::size_t total = used - count_lines(chosen[i]) + count_lines(text);
        if (priority != Priority::always && total > lines) continue;
        chosen[i] = std::move(text);
        used = total;
      }
    }
  }
  return fmt::format("{}", fmt::join(chosen, ""));
}

std::string fit_tables(const Sections& sections, std::size_t lines, Style style) {
  ScreenPart part;
  add_forms(part, Priority::high, lines, [&](std::size_t most) {
    Sections cut = sections;
    for (Section& section : cut) {
      for (const Block& block : std::exchange(section.blocks, {})) {
        const Table* table = std::get_if<Table>(&block);
        section.add(table != nullptr ? first_rows(*table, most, "line") : Blocks{block});
      }
    }
    return cut;
  });
  return fit_screen({part}, lines, style);
}

Paragraph more_line(std::size_t shown, std::size_t all, std::string_view noun) {
  if (shown >= all) return {};
  return prose(fmt::format("... and {}.", counted(all - shown, fmt::format("more {}", noun))));
}

Blocks first_rows(Table table, std::size_t most, std::string_view noun) {
  const std::size_t all = table.rows.size();
  table.rows.resize(std::min(most, all));
  return {std::move(table), more_line(most, all, noun)};
}

}  // namespace gemmscope
