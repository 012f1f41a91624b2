#pragma once

// The benchmark: the mixed solver against FP64 Cholesky, on generated systems.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/cases/solve.hpp"
#include "cases/solve/generate.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

inline constexpr double kDefaultCondition = 1e4;

struct RaceOptions {
  std::vector<std::int64_t> sizes;  ///< Empty for the device's default.
  std::vector<double> conditions;   ///< Empty for kDefaultCondition.
  Spectrum spectrum = Spectrum::arithmetic;
  std::int64_t count = 1;  ///< Of right-hand sides.
  bool regression = false;
  StudyOptions study;  ///< Of these: precisions, filter, seed, timing and energy.
};

/// One system and the solvers that get it.
struct Race {
  std::int64_t n = 0;
  double condition = 0;
  std::vector<Row> rows;
  Refusal too_large;
};

/// The types that solves start in: those named, or else the device's first. Throws InputError.
std::vector<Type> starting_types(const std::vector<std::string>& names, const DeviceInfo& device);

/// Throws InputError if nothing is selected, or no system fits.
std::vector<Race> plan_races(const RaceOptions& options, Device& device);

/// Checks and times every row. After os::interrupted() the run is not to be used.
Run run_races(const std::vector<Race>& races, const RaceOptions& options, Device& device,
              const Observer& observer = {});

/// For each precision that has a timed mixed row in `run`: solves, untimed, at one power of ten
/// after another, until the solver has to step up.
std::vector<Reach> search_reaches(const Run& run, const RaceOptions& options, Device& device);

}  // namespace gemmscope
