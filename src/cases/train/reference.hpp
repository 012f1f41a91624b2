#pragma once

// The right loss and gradients of one step. Layer 1 is the study's FP32 reference, which FP64 has
// confirmed on a sample; all that follows it is FP64 on the host.
//
// A rounding error can put a hidden unit on the other side of its ReLU, which changes that unit's
// gradient wholly. So the way back takes the units as the step under test has switched them.

#include <span>
#include <vector>

#include "cases/train/model.hpp"

namespace gemmscope {

/// Right values, and for each the size that its rounding errors are in proportion to.
struct Sized {
  std::vector<double> values;
  std::vector<double> sizes;
};

class StepReference {
 public:
  /// `hidden` is layer 1's FP32 output for at least the batch. It and `inputs` must outlive this.
  StepReference(Device& device, const Inputs& inputs, std::span<const float> hidden,
                const StepShape& shape, std::span<const std::int32_t> labels);

  [[nodiscard]] const Inputs& inputs() const { return *inputs_; }
  [[nodiscard]] float hidden(std::size_t place) const { return hidden_[place]; }
  /// The size of the sum behind a hidden value, whatever the ReLU made of it.
  [[nodiscard]] double sum_size(std::size_t image, std::size_t unit) const {
    return image_norms_[image] * inputs_->layers.front().w.profile.row_rms[unit];
  }

  struct FirstLayer {
    Sized b1;
    Sized w1;                   ///< Where `rows` cross `columns`.
    std::vector<double> reach;  ///< The norm of each unit's gradient along the batch.
  };
  /// For the units that are above zero in `activations`.
  [[nodiscard]] FirstLayer first_layer(std::span<const float> activations) const;

  /// Of W1: the edges, and one in every 64 or fewer, so that each tile of a kernel has a crossing.
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  Sized loss;
  Sized w2;
  Sized b2;

 private:
  /// Returns its loss.
  double add_image(std::size_t image, int label);
  void add_second_layer();
  [[nodiscard]] double back(std::size_t image, std::size_t unit) const;

  const Inputs* inputs_;
  std::span<const float> hidden_;
  std::size_t batch_;
  std::size_t units_;
  std::size_t classes_;
  std::vector<double> image_norms_;
  std::vector<float> x_;             ///< [batch, columns]
  std::vector<double> weights_;      ///< W2, transposed.
  std::vector<double> unit_rms_;     ///< Of its rows.
  std::vector<double> slopes_;       ///< The gradient of the logits.
  std::vector<double> slope_sizes_;  ///< For each image.
};

}  // namespace gemmscope
