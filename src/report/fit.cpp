#include "report/fit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/text.hpp"

namespace gemmscope {

std::size_t count_lines(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

std::string fit_screen(const std::vector<ScreenPart>& parts, std::size_t lines) {
  std::vector<std::string_view> chosen(parts.size());
  std::size_t used = 0;
  for (const Priority priority : {Priority::always, Priority::highest, Priority::high,
                                  Priority::medium, Priority::low, Priority::lowest}) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const Form& form : parts[i]) {
        const std::size_t total = used - count_lines(chosen[i]) + count_lines(form.text);
        if (form.priority != priority || (priority != Priority::always && total > lines)) continue;
        chosen[i] = form.text;
        used = total;
      }
    }
  }
  return fmt::format("{}", fmt::join(chosen, ""));
}

std::string more_line(std::size_t shown, std::size_t all, std::string_view noun) {
  if (shown >= all) return {};
  return fmt::format("... and {}.\n", counted(all - shown, fmt::format("more {}", noun)));
}

}  // namespace gemmscope
