#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/results/row.hpp"
#include "io/tensors/network.hpp"
#include "io/tensors/stl10.hpp"

namespace gemmscope {

/// The most images that the MLP is calibrated on.
inline constexpr std::int64_t kCalibrationImages = 256;

/// The most images that are classified in one call.
inline constexpr std::int64_t kScoringBatch = 512;

/// The MLP, whose study has the cases "layer1", "layer2", "mlp" and, on a GPU, "pipeline".
struct MlpOptions {
  std::vector<std::int64_t> batches;  ///< Empty for `default_batches`.
  std::int64_t features = kStl10Features;
  std::int64_t hidden = 8192;
  std::int64_t classes = kStl10Classes;
  float mean = 0;
  float std = 1;
  /// `features` bytes an image, repeated to fill a batch. Empty for seeded synthetic images.
  std::vector<std::uint8_t> pixels;
  std::string pixel_source;  ///< Where `pixels` came from, for the run's context.
  /// If set, it is given the logits, [batch, classes], of the fastest verified "mlp" row, or else
  /// of an emulated one. That needs one batch and one precision.
  std::function<void(std::span<const float> logits, const Row& row)> take_logits;
  /// As `pixels`, to calibrate on.
  std::vector<std::uint8_t> training_pixels;
  std::string training_source;
  /// Of the sizes above. Null for seeded weights.
  std::shared_ptr<const Network> network;
  std::string network_source;
  /// The class of each image of `pixels`, from 1. With a network, "mlp" rows are scored on them.
  std::vector<std::uint8_t> labels;

  [[nodiscard]] std::int64_t calibration_count() const;
  [[nodiscard]] bool is_scored() const { return network && !labels.empty(); }
  [[nodiscard]] std::int64_t scoring_batch() const;
};

}  // namespace gemmscope
