#include "cases/mlp/options.hpp"

#include <algorithm>

namespace gemmscope {

std::int64_t MlpOptions::calibration_count() const {
  if (training_pixels.empty()) return kCalibrationImages;
  return std::min(kCalibrationImages, std::ssize(training_pixels) / features);
}

std::int64_t MlpOptions::scoring_batch() const {
  return std::min(kScoringBatch, std::ssize(labels));
}

}  // namespace gemmscope
