#include "analysis/solve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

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

std::string condition_of(const Result& row) {
  const std::string_view mark = kConditionMark;
  const std::size_t place = row.size.find(mark);
  return place == std::string::npos ? "" : row.size.substr(place + mark.size());
}

const Result* rival_of(const Result& row, std::span<const Result> rows) {
  return fastest(rows, [&](const Result& other) { return other.vendor && other.size == row.size; });
}

std::vector<Payoff> payoffs_of(std::span<const Result> rows) {
  std::vector<const Result*> raced;
  for (const Result& row : rows) {
    if (!row.vendor && is_timed(row) && rival_of(row, rows) != nullptr) raced.push_back(&row);
  }
  std::ranges::stable_sort(raced, {}, &Result::n);
  std::vector<Payoff> payoffs;
  for (const Result* row : raced) {
    const std::string condition = condition_of(*row);
    const auto known = std::ranges::find_if(payoffs, [&](const Payoff& payoff) {
      return payoff.precision == row->precision && payoff.condition == condition;
    });
    Payoff& payoff =
        known == payoffs.end() ? payoffs.emplace_back(Payoff{row->precision, condition}) : *known;
    if (row->time_us() >= rival_of(*row, rows)->time_us()) {
      payoff.loses = row->n;
      payoff.from.reset();
    } else if (!payoff.from) {
      payoff.from = row->n;
    }
  }
  return payoffs;
}

}  // namespace gemmscope
