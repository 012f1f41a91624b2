#include "analysis/cases/solve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "analysis/rows.hpp"

namespace gemmscope {

std::string condition_text(double condition) {
  // The fewest digits that tell it from every other number, so that names stay unique.
  std::array<char, 32> room{};
  const std::string text(room.data(), std::to_chars(room.data(), room.data() + room.size(),
                                                    condition, std::chars_format::scientific)
                                          .ptr);
  const std::size_t mark = text.find('e');
  const int exponent = std::stoi(text.substr(mark + 1));
  return text.substr(0, mark) + (exponent == 0 ? "" : fmt::format("e{}", exponent));
}

std::string condition_of(const Row& row) {
  return row.condition ? condition_text(*row.condition) : "";
}

std::vector<Payoff> payoffs_of(std::span<const Row> rows) {
  const auto groups = groups_of(rows);
  std::multimap<std::int64_t, std::pair<const Row*, double>> gains;
  for (const std::vector<Row>& group : groups) {
    for (const Row& row : group) {
      const auto gain = speedup(row, baseline_of(group));
      if (gain && !row.vendor) gains.emplace(row.n, std::pair{&row, *gain});
    }
  }
  std::vector<Payoff> payoffs;
  for (const auto& [n, entry] : gains) {
    const Row* row = entry.first;
    const std::string condition = condition_of(*row);
    const auto known = std::ranges::find_if(payoffs, [&](const Payoff& payoff) {
      return payoff.precision == row->precision && payoff.condition == condition;
    });
    Payoff& payoff =
        known == payoffs.end() ? payoffs.emplace_back(Payoff{row->precision, condition}) : *known;
    if (entry.second <= 1) {
      payoff.loses = n;
      payoff.from.reset();
    } else if (!payoff.from) {
      payoff.from = n;
    }
  }
  return payoffs;
}

}  // namespace gemmscope
