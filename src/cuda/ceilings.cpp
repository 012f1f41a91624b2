#include "cuda/ceilings.hpp"

#include <algorithm>
#include <limits>

#include "cuda/cublas_handle.hpp"
#include "cuda/loops.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {
namespace {

constexpr std::int64_t kSide = 8192;
// Two FP32 squares: one for both operands, one for the result. Also several times any L2 cache.
constexpr std::size_t kSquareBytes = kSide * kSide * sizeof(float);
constexpr std::size_t kScratchBytes = 2 * kSquareBytes;

/// The seconds of one call in the best of a few bursts. The first ones raise an idle clock.
double best_seconds(Device& device, int calls, const Call& call) {
  const Burst burst = device.record(call, calls, /*cold=*/false);
  double best = std::numeric_limits<double>::infinity();
  const double start = device.now();
  for (int round = 0; round < 3 || device.now() - start < 0.05; ++round) {
    best = std::min(best, burst());
  }
  return best / calls;
}

double tensor_tflops(Device& device, const Precision& precision, std::byte* zeros) {
  const Problem problem{
      .m = kSide, .n = kSide, .k = kSide, .precision = &precision, .output = precision.output};
  const Operands operands{.x = zeros, .w = zeros, .y = zeros + kSquareBytes};
  const CublasGemm gemm(device);
  const Call call = [&](int /*index*/, Stream stream) { gemm(problem, operands, stream); };
  return problem.flops() / best_seconds(device, 1, call) * 1e-12;
}

}  // namespace

Peaks measure_ceilings(Device& device) {
  Peaks peaks{.measured = true};
  const Buffer scratch = device.allocate(kScratchBytes);
  const Buffer sink = device.allocate(sizeof(float));
  device.fill(scratch.get(), std::byte{0}, kScratchBytes);
  device.fill(sink.get(), std::byte{0}, sizeof(float));

  for (const Unit unit : device.info().units) {
    if (is_tensor(unit)) {
      const Precision& precision = *std::ranges::find(precisions(), unit, &Precision::unit);
      peaks.compute[unit].tflops = tensor_tflops(device, precision, scratch.get());
    } else {
      double flops = 0;
      const double seconds = best_seconds(device, 1, [&](int /*index*/, Stream stream) {
        flops = fma_loop(unit, sink.get(), native(stream));
      });
      peaks.compute[unit].tflops = flops / seconds * 1e-12;
    }
  }

  const Call read = [&](int /*index*/, Stream stream) {
    read_all(scratch.get(), kScratchBytes, sink.get(), native(stream));
  };
  peaks.dram_gbps = kScratchBytes / best_seconds(device, 16, read) * 1e-9;
  const Call nothing = [](int /*index*/, Stream stream) { empty_kernel(native(stream)); };
  peaks.launch_us = best_seconds(device, 500, nothing) * 1e6;
  return peaks;
}

}  // namespace gemmscope::cuda
