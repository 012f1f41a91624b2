#include "measure/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> kFills{"normal", "uniform", "ones", "zeros"};

}  // namespace

std::string_view name_of(Fill fill) { return kFills.at(static_cast<std::size_t>(fill)); }

std::string_view name_of(Transfer transfer) {
  constexpr std::array<std::string_view, kTransfers.size()> kNames{"pageable", "pinned", "bytes",
                                                                   "graph", "overlap"};
  return kNames.at(static_cast<std::size_t>(transfer));
}

bool StudyOptions::wants(const Precision& precision) const {
  if (precisions.empty()) return is_default(precision);
  return std::ranges::any_of(precisions, [&](const std::string& name) {
    return name == precision.name || name == kAllPrecisions;
  });
}

std::vector<std::string> StudyOptions::named_precisions() const {
  std::vector<std::string> names = precisions;
  std::erase(names, kAllPrecisions);
  return names;
}

std::int64_t MlpOptions::calibration_count() const {
  if (training_pixels.empty()) return kCalibrationImages;
  return std::min(kCalibrationImages, std::ssize(training_pixels) / features);
}

std::int64_t MlpOptions::scoring_batch() const {
  return std::min(kScoringBatch, std::ssize(labels));
}

Fill fill_named(std::string_view name) {
  const auto place = std::ranges::find(kFills, name) - kFills.begin();
  if (place == std::ssize(kFills)) {
    throw InputError(
        fmt::format("unknown fill '{}': choose from {}", name, fmt::join(kFills, ", ")));
  }
  return static_cast<Fill>(place);
}

}  // namespace gemmscope
