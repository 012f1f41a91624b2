#pragma once

// gemmscope's own GEMM kernels, for other programs. It needs C++17, and no CUDA header.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace gemmscope {

/// Y[m, n] = X[m, k] · W[n, k]ᵀ on one GPU, dense and row-major, as in a linear layer.
class GemmPlan {
 public:
  /// Chooses a kernel and allocates its workspace on `gpu`, and makes that GPU current.
  /// X, W and Y hold floats in "fp32", "fp32-split" and "tf32", and that type in "fp16" and "bf16".
  /// Throws std::invalid_argument for a bad size or precision, and std::runtime_error if there is
  /// no such GPU, no room on it, or no kernel for it.
  GemmPlan(std::int64_t m, std::int64_t n, std::int64_t k, std::string_view precision, int gpu = 0);
  GemmPlan(const GemmPlan&) = delete;
  GemmPlan& operator=(const GemmPlan&) = delete;
  ~GemmPlan();

  /// Enqueues the product on `stream`, a cudaStream_t of the plan's GPU, which must be current. It
  /// neither waits nor allocates. Calls of one plan must not overlap on the GPU. Throws
  /// std::invalid_argument unless each pointer is aligned to 256 bytes, as cudaMalloc's are.
  void run(const void* x, const void* w, void* y, void* stream = nullptr) const;

  /// The kernel and its configuration, such as "wgmma 256x128x64 2x1".
  [[nodiscard]] std::string label() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gemmscope
