#pragma once

// The sizes at which one way of working starts or stops beating another, from noisy readings.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace gemmscope {

/// The readings at `size`, each the incumbent's time over the challenger's, so that above 1 the
/// challenger wins. A size with none ties. No size is asked for twice. Given a model in place of a
/// measurement, the search predicts.
using Advantage = std::function<std::vector<double>(std::int64_t size)>;

struct SearchRange {
  std::int64_t first = 1;  ///< From 1.
  std::int64_t last = 1;
  double margin = 0.05;       ///< An advantage within this share of 1 is a tie.
  double resolution = 0.125;  ///< Sizes within this share of each other are not told apart.
};

enum class Side : std::uint8_t { loses, ties, wins };

/// The middle half of the readings must clear the margin, so that neither a stall nor a lucky
/// reading decides. Throws std::invalid_argument for a reading that is not positive and finite.
Side side_of(std::span<const double> readings, double margin);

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
/// two doublings. Throws std::invalid_argument for an empty range.
Crossover find_crossover(const SearchRange& range, const Advantage& advantage);

}  // namespace gemmscope
