// The loss, and the way back to the hidden layer. With 16 classes at most, these products are too
// narrow for Tensor Cores. A thread takes one hidden unit through a slice of the batch, and makes
// all three gradients from one read of the activations. Slices are added in order, so a step
// repeats bit for bit.

#include "kernels/common/neighbours.cuh"
#include "kernels/common/simple.cuh"
#include "kernels/train/prepare.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kLossThreads = 512;
constexpr int kThreads = 128;
constexpr int kSlice = 128;
constexpr int kRun = 16;
/// Of one hidden unit: a weight for each class, and its bias.
constexpr int kGradients = kMostClasses + 1;

/// The gradient of the scaled loss by one image's logits. Zero past the last class.
using LogitGradient = Neighbours<float, kMostClasses>;

__global__ void __launch_bounds__(kLossThreads) loss_kernel(Head head, LogitGradient* gradients) {
  int images = 0;
  for (int row = thread_index(); row < head.batch; row += kLossThreads) {
    images += head.labels[row] >= 0 ? 1 : 0;
  }
  const float share = 1.0F / max(block_sum(images), 1);
  const float scale = head.state->loss_scale * share;

  float loss = 0;
  float bias[kMostClasses] = {};
  for (int row = thread_index(); row < head.batch; row += kLossThreads) {
    const float* logits = head.logits + std::int64_t{row} * head.classes;
    const int label = head.labels[row];
    LogitGradient gradient{};
    if (label >= 0) {
      float top = logits[0];
      for (int c = 1; c < head.classes; ++c) top = fmaxf(top, logits[c]);
      float sum = 0;
#pragma unroll
      for (int c = 0; c < kMostClasses; ++c) {
        if (c < head.classes) sum += gradient.values[c] = expf(logits[c] - top);
      }
      loss += logf(sum) + (top - logits[label]);
#pragma unroll
      for (int c = 0; c < kMostClasses; ++c) {
        bias[c] += gradient.values[c] = (gradient.values[c] / sum - (c == label ? 1 : 0)) * scale;
      }
    }
    gradients[row] = gradient;
  }

  loss = block_sum(loss) * share;
  if (thread_index() == 0) head.state->loss = loss;
  if (thread_index() == 0 && !isfinite(loss)) head.state->overflow = 1;
#pragma unroll
  for (int c = 0; c < kMostClasses; ++c) {
    if (c >= head.classes) break;
    const float sum = block_sum(bias[c]);
    if (thread_index() == 0) head.b2_gradient[c] = sum;
  }
}

/// `parts` is [slices, kGradients, hidden].
template <typename Element>
__global__ void __launch_bounds__(kThreads)
    backward_kernel(Head head, const LogitGradient* gradients, float* parts) {
  __shared__ LogitGradient of_row[kSlice];
  const int across = ceil_div<int>(head.hidden, kThreads);
  const int slice = block_index() / across;
  const int unit = block_index() % across * kThreads + thread_index();
  const int first = slice * kSlice;
  for (int row = thread_index(); row < kSlice; row += kThreads) {
    of_row[row] = first + row < head.batch ? gradients[first + row] : LogitGradient{};
  }
  __syncthreads();
  if (unit >= head.hidden) return;

  float weights[kMostClasses];
#pragma unroll
  for (int c = 0; c < kMostClasses; ++c) {
    weights[c] = c < head.classes ? head.w2[c * head.hidden + unit] : 0;
  }
  float sums[kGradients] = {};
  bool finite = true;
  for (int row = 0; row < kSlice && first + row < head.padded; row += kRun) {
    const auto* column = static_cast<const Element*>(head.activations) + unit;
    float run[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const int image = first + row + i;
      run[i] = image < head.batch ? static_cast<float>(column[image * head.hidden]) : 0;
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const LogitGradient gradient = of_row[row + i];
      float back = 0;
#pragma unroll
      for (int c = 0; c < kMostClasses; ++c) {
        back += gradient.values[c] * weights[c];
        sums[c] += gradient.values[c] * run[i];
      }
      run[i] = run[i] > 0 ? back : 0;
      sums[kMostClasses] += run[i];
      finite = finite && isfinite(static_cast<float>(static_cast<Element>(run[i])));
    }
    write_run(run, static_cast<Element*>(head.hidden_gradient), head.padded, unit, first + row);
  }
  if (!finite) head.state->overflow = 1;
#pragma unroll
  for (int i = 0; i < kGradients; ++i)
    parts[(slice * kGradients + i) * head.hidden + unit] = sums[i];
}

__global__ void add_slices_kernel(Head head, const float* parts, int slices) {
  const std::int64_t at = grid_thread();
  const std::int64_t which = at / head.hidden;
  if (which >= head.classes && which != kMostClasses) return;
  float sum = 0;
#pragma unroll 8
  for (int slice = 0; slice < slices; ++slice) sum += parts[slice * kGradients * head.hidden + at];
  (which == kMostClasses ? head.b1_gradient
                         : head.w2_gradient + which * head.hidden)[at % head.hidden] = sum;
}

}  // namespace

Work prepare_head(const Head& head, Device& device) {
  const auto backward = with_element(
      head.type, []<typename Element>(Element /*type*/) { return backward_kernel<Element>; });
  const int slices = ceil_div(static_cast<int>(head.padded), kSlice);
  const auto across = ceil_div<std::int64_t>(head.hidden, kThreads);
  return [=, by_logit = device.allocate(sizeof(LogitGradient) * head.batch),
          by_slice =
              device.allocate(sizeof(float) * slices * kGradients * head.hidden)](Stream stream) {
    auto* gradients = reinterpret_cast<LogitGradient*>(by_logit.get());
    auto* parts = reinterpret_cast<float*>(by_slice.get());
    start(loss_kernel, 1, kLossThreads, stream, head, gradients);
    start(backward, slices * across, kThreads, stream, head, gradients, parts);
    start(add_slices_kernel, kGradients * across, kThreads, stream, head, parts, slices);
  };
}

}  // namespace gemmscope::gpu
