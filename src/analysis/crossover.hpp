#pragma once

// The sizes at which one way of working starts or stops beating another, from noisy readings.

#include <cstdint>
#include <functional>
#include <vector>

namespace gemmscope {

/// One new reading at `size`: the incumbent's time over the challenger's, so above 1 the challenger
/// wins. Readings of one size are asked for back to back, and no size is visited twice. Given a
/// model in place of a measurement, the search predicts.
using Advantage = std::function<double(std::int64_t size)>;

struct SearchRange {
  std::int64_t first = 1;  ///< From 1.
  std::int64_t last = 1;
  double margin = 0.02;      ///< An advantage within this share of 1 is a tie.
  double resolution = 0.03;  ///< Sizes within this share of each other are not told apart.
};

/// The outcome changes after `before`, and has changed by `after`. Sizes between them tie, or lie
/// within the resolution.
struct Crossing {
  std::int64_t before = 0;
  std::int64_t after = 0;
  bool starts = true;  ///< Whether the challenger starts to win here, or stops.
};

enum class Wins : std::uint8_t { never, sometimes, always };

struct Crossover {
  Wins wins = Wins::never;          ///< A tie is no win, but one between two wins is overlooked.
  std::vector<Crossing> crossings;  ///< By size. Empty unless it wins sometimes.
};

/// Scans the range by doubling and bisects each change, so it can miss a stretch that lies between
/// two doublings. Throws std::invalid_argument for an empty range or a reading that is not positive
/// and finite.
Crossover find_crossover(const SearchRange& range, const Advantage& advantage);

}  // namespace gemmscope
