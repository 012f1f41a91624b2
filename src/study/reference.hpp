#pragma once

// The right answer to a GEMM or an MLP, and whether an output is close enough to it.

#include <span>
#include <vector>

#include "core/kernel.hpp"
#include "study/compare.hpp"
#include "study/inputs.hpp"

namespace gemmscope {

/// The vendors' kernels on `backend` that have fp32, any of which can be the FP32 reference.
std::vector<const Kernel*> reference_kernels(std::span<const Kernel> kernels, Backend backend);

/// Whether FP64 gives every element of this GEMM, so that checking it needs no vendor's kernel.
bool fp64_is_whole(const Problem& problem);

class Reference {
 public:
  /// Solves `layers` on `inputs` as rounded to `operand`, which a hidden layer is rounded to as
  /// well. The FP32 answer is that of the first configuration of `vendors` that FP64 confirms; if
  /// there is none, it is FP64's where that is whole, and otherwise this throws DeviceError.
  Reference(Device& device, std::span<const Kernel* const> vendors, std::span<const Problem> layers,
            const Inputs& inputs, Type operand);

  /// Every element of the last layer's output.
  [[nodiscard]] std::span<const float> fp32() const { return fp32_; }
  [[nodiscard]] const Fp64Sample& fp64() const { return fp64_; }

  /// Why no kernel could compute `layers`, which is that a value overflows its type.
  [[nodiscard]] Refusal overflow(std::span<const Problem> layers) const;

  /// Judges `y`, the last output of `layers` when each is summed on its one of `units`.
  [[nodiscard]] Fault check(std::span<const float> y, std::span<const Problem> layers,
                            std::span<const Unit> units) const;

 private:
  struct Stage {
    Profile x;
    Profile w;
    std::vector<float> bias;
    float largest_y = 0;  ///< Infinite if any element is not finite.
  };

  [[nodiscard]] Tolerance tolerance(std::span<const Problem> layers, std::span<const Unit> units,
                                    bool against_fp32) const;

  std::vector<Stage> stages_;
  std::vector<float> fp32_;
  Fp64Sample fp64_;
};

/// What an MLP's second layer is given: the FP32 output of `hidden`, its first.
Matrix hidden_activations(Device& device, std::span<const Kernel* const> vendors,
                          const Problem& hidden, const Inputs& inputs);

}  // namespace gemmscope
