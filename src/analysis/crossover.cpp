#include "analysis/crossover.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

namespace gemmscope {
namespace {

enum class Side : std::uint8_t { loses, ties, wins };

class Search {
 public:
  Search(const SearchRange& range, const Advantage& advantage)
      : range_(range), advantage_(advantage) {}

  Side side_at(std::int64_t size) {
    if (!sides_.contains(size)) sides_[size] = judge(size);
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
  /// A few readings settle a size if they clear the margin by more than their own scatter.
  /// Otherwise it takes more, of which all but two must agree, so that neither a stall nor a lucky
  /// streak decides.
  [[nodiscard]] Side judge(std::int64_t size) const {
    constexpr std::size_t kFew = 5;
    constexpr std::size_t kMany = 13;
    constexpr std::size_t kOutliers = 2;
    std::vector<double> readings;
    const auto read_until = [&](std::size_t count) {
      while (readings.size() < count) readings.push_back(read(size));
      std::ranges::sort(readings);
    };
    read_until(kFew);
    const double scatter = readings.back() - readings.front();
    const Side side = side_of(readings.front() - scatter, readings.back() + scatter);
    if (side != Side::ties) return side;
    read_until(kMany);
    return side_of(readings[kOutliers], readings[kMany - 1 - kOutliers]);
  }

  [[nodiscard]] Side side_of(double lowest, double highest) const {
    if (lowest > 1 + range_.margin) return Side::wins;
    return highest < 1 - range_.margin ? Side::loses : Side::ties;
  }

  [[nodiscard]] double read(std::int64_t size) const {
    const double reading = advantage_(size);
    if (std::isfinite(reading) && reading > 0) return reading;
    throw std::invalid_argument("find_crossover: a reading is no ratio of two times");
  }

  SearchRange range_;
  const Advantage& advantage_;
  std::map<std::int64_t, Side> sides_;
};

}  // namespace

Crossover find_crossover(const SearchRange& range, const Advantage& advantage) {
  if (range.first < 1 || range.last < range.first) {
    throw std::invalid_argument("find_crossover: the range is empty");
  }
  Search search(range, advantage);
  Crossover found{.wins = search.side_at(range.first) == Side::wins ? Wins::always : Wins::never};
  std::int64_t settled = range.first;
  for (std::int64_t size = range.first; size < range.last;) {
    size += std::min(size, range.last - size);
    const Side side = search.side_at(size);
    // A tie belongs to the crossing around it, unless the range ends before that is known.
    if (side == Side::ties && size != range.last) continue;
    if ((side == Side::wins) != (search.side_at(settled) == Side::wins)) {
      const std::int64_t before = search.edge(settled, size);
      found.crossings.push_back({before, search.edge(size, before), side == Side::wins});
      found.wins = Wins::sometimes;
    }
    settled = size;
  }
  return found;
}

}  // namespace gemmscope
