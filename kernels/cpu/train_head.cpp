// The loss and the way back to the hidden layer, on the CPU. A block of hidden units passes down
// the batch once, and gives its part of three gradients.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "core/numeric/numbers.hpp"
#include "cpu/widest.hpp"
#include "kernels/cpu/train.hpp"

namespace gemmscope::cpu {
namespace {

/// Writes the scaled gradient of the logits, and that of b2. Returns the mean loss.
float cross_entropy(const Head& head, float* slopes) {
  const auto labelled = std::count_if(head.labels, head.labels + head.batch,
                                      [](std::int32_t label) { return label >= 0; });
  const double share = 1.0 / static_cast<double>(std::max<std::int64_t>(labelled, 1));
  std::fill_n(slopes, head.batch * head.classes, 0.0F);
  std::fill_n(head.b2_gradient, head.classes, 0.0F);
  double loss = 0;
  for (std::int64_t row = 0; row < head.batch; ++row) {
    const int label = head.labels[row];
    if (label < 0) continue;
    const float* logits = head.logits + row * head.classes;
    const double top = *std::max_element(logits, logits + head.classes);
    double powers[kMostClasses];
    double total = 0;
    for (int c = 0; c < head.classes; ++c) total += powers[c] = std::exp(logits[c] - top);
    loss += std::log(total) + top - logits[label];
    for (int c = 0; c < head.classes; ++c) {
      const double slope = powers[c] / total - (c == label ? 1 : 0);
      slopes[row * head.classes + c] = static_cast<float>(slope * share * head.state->loss_scale);
      head.b2_gradient[c] += slopes[row * head.classes + c];
    }
  }
  return static_cast<float>(loss * share);
}

/// Up to kBlock hidden units. Those past the layer's end have zero weights and are never stored.
class Units {
 public:
  Units(const Head& head, std::int64_t first, std::int64_t count)
      : head_(&head), first_(first), count_(count) {
    for (int c = 0; c < head.classes; ++c) {
      std::copy_n(head.w2 + c * head.hidden + first, count, w2_[c]);
    }
  }

  /// Returns whether all that it stored is finite.
  bool run(const float* slopes) {
    const Head& head = *head_;
    const Limits limits = head.type == Type::f32 ? kFinite : limits_of(head.type);
    bool finite = true;
    for (std::int64_t top = 0; top < head.padded; top += kBlock) {
      const std::int64_t length = std::min(kBlock, head.padded - top);
      float tile[kBlock][kBlock] = {};
      for (std::int64_t row = top; row < std::min(top + length, head.batch); ++row) {
        in_widest_vectors([&] { add_row(row, slopes + row * head.classes, tile[row - top]); });
      }
      for (std::int64_t j = 0; j < count_; ++j) {
        float line[kBlock];
        for (std::int64_t i = 0; i < length; ++i) {
          line[i] = tile[i][j];
          finite = finite && std::abs(line[i]) <= limits.high;
        }
        store(line, length, head.type, head.hidden_gradient, (first_ + j) * head.padded + top);
      }
    }
    std::copy_n(b1_gradient_, count_, head.b1_gradient + first_);
    for (int c = 0; c < head.classes; ++c) {
      std::copy_n(w2_gradient_[c], count_, head.w2_gradient + c * head.hidden + first_);
    }
    return finite;
  }

 private:
  static constexpr Limits kFinite{.high = std::numeric_limits<float>::max()};

  void add_row(std::int64_t row, const float* slopes, float* gradient) {
    const Head& head = *head_;
    float active[kBlock] = {};
    decode(static_cast<const std::byte*>(head.activations) +
               (row * head.hidden + first_) * size_of(head.type),
           head.type, {active, active + count_});
    float sums[kBlock] = {};
    for (int c = 0; c < head.classes; ++c) {
      const float slope = slopes[c];
      for (int j = 0; j < kBlock; ++j) {
        sums[j] += slope * w2_[c][j];
        w2_gradient_[c][j] += slope * active[j];
      }
    }
    for (int j = 0; j < kBlock; ++j) {
      gradient[j] = active[j] > 0 ? sums[j] : 0;
      b1_gradient_[j] += gradient[j];
    }
  }

  const Head* head_;
  std::int64_t first_;
  std::int64_t count_;
  float w2_[kMostClasses][kBlock] = {};
  float w2_gradient_[kMostClasses][kBlock] = {};
  float b1_gradient_[kBlock] = {};
};

}  // namespace

Work prepare_head(const Head& head, Device& /*device*/) {
  return [head, slopes = std::vector<float>(head.batch * head.classes)](Stream /*stream*/) mutable {
    head.state->loss = cross_entropy(head, slopes.data());
    std::atomic<bool> finite = std::isfinite(head.state->loss);
    in_blocks(head.hidden, kBlock, head.batch, [&](std::int64_t first, std::int64_t count) {
      if (!Units(head, first, count).run(slopes.data())) finite = false;
    });
    if (!finite) head.state->overflow = 1;
  };
}

}  // namespace gemmscope::cpu
