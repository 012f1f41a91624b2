#pragma once

// The images and weights of the MLP.

#include <cstdint>
#include <span>

#include "cases/mlp/options.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope {

/// Whether the MLP's X is normalized pixels.
bool has_images(const MlpOptions& mlp, Fill fill);
/// The first pixels of that X.
void write_pixels(const MlpOptions& mlp, std::uint64_t seed, std::span<std::uint8_t> pixels);

Inputs mlp_inputs(Device& device, const MlpOptions& mlp, std::int64_t batch, Fill fill,
                  std::uint64_t seed);

/// `count` of the MLP's own images as an X, from number `first` on, around and around.
Matrix test_images(Device& device, const MlpOptions& mlp, std::int64_t first, std::int64_t count);

/// An X to calibrate the MLP on, which is not the one that it is measured on: the training images,
/// or else synthetic ones.
Matrix calibration_images(Device& device, const MlpOptions& mlp, Fill fill, std::uint64_t seed);

}  // namespace gemmscope
