#include "analysis/cases/crossover.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

#include "core/numeric/statistics.hpp"

namespace gemmscope {
namespace {

class Search {
 public:
  Search(const SearchRange& range, const Advantage& advantage)
      : range_(range), advantage_(advantage) {}

  Side side_at(std::int64_t size) {
    if (!sides_.contains(size)) sides_[size] = side_of(advantage_(size), range_.margin);
    return sides_.at(size);
  }

  /// The size farthest toward `outside` that is found to be on the side of `inside`.
  std::int64_t edge(std::int64_t inside, std::int64_t outside) {
    const Side side = side_at(inside);
    while (true) {
      const std::int64_t low = std::min(inside, outside);
      const std::int64_t gap = std::abs(outside - inside);
      if (gap <= 1 || static_cast<double>(gap) <= range_.resolution * static_cast<double>(low)) {
        return inside;
      }
      const std::int64_t middle = low + (gap / 2);
      (side_at(middle) == side ? inside : outside) = middle;
    }
  }

 private:
  SearchRange range_;
  const Advantage& advantage_;
  std::map<std::int64_t, Side> sides_;
};

}  // namespace

Side side_of(std::span<const double> readings, double margin) {
  if (readings.empty()) return Side::ties;
  if (!std::ranges::all_of(readings, [](double r) { return std::isfinite(r) && r > 0; })) {
    throw std::invalid_argument("side_of: a reading is no ratio of two times");
  }
  if (quantile(readings, 0.25) > 1 + margin) return Side::wins;
  return quantile(readings, 0.75) < 1 - margin ? Side::loses : Side::ties;
}

Crossover find_crossover(const SearchRange& range, const Advantage& advantage) {
  if (range.first < 1 || range.last < range.first) {
    throw std::invalid_argument("find_crossover: the range is empty");
  }
  Search search(range, advantage);
  Crossover found{.wins = search.side_at(range.first) == Side::wins ? Wins::always : Wins::never};
  const auto next = [&](std::int64_t size) { return std::min(2 * size, range.last); };
  std::int64_t settled = range.first;
  for (std::int64_t size = range.first; size < range.last;) {
    const std::int64_t previous = std::exchange(size, next(size));
    const Side side = search.side_at(size);
    // A tie belongs to the crossing around it, unless the ties reach an end of the range.
    if (side == Side::ties && size != range.last && search.side_at(settled) != Side::ties) continue;
    if ((side == Side::wins) != (search.side_at(settled) == Side::wins)) {
      // The sizes scanned between these two all tied, so each edge lies within one doubling.
      found.crossings.push_back(
          {search.edge(settled, next(settled)), search.edge(size, previous), side == Side::wins});
      found.wins = Wins::sometimes;
    }
    settled = size;
  }
  return found;
}

}  // namespace gemmscope
