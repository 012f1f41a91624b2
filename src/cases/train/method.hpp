#pragma once

// The ways in which a device can run a training step.

#include <span>
#include <string>
#include <vector>

#include "cases/train/model.hpp"

namespace gemmscope {

struct Method {
  std::string name;  ///< The last part of a row's name.
  const Kernel* gemms = nullptr;
  const StepOps* ops = nullptr;
  bool fused = false;  ///< StepOps::fused_update stands for W1's gradient and its update.

  [[nodiscard]] Extras extras() const { return {!fused, fused || gemms->role != Role::vendor}; }
};

/// In the order of `kernels`, of which those on the back end of `ops` count.
std::vector<Method> methods_of(std::span<const Kernel> kernels, const StepOps& ops);

struct StepProblems {
  Problem hidden;
  Problem logits;
  Problem gradient;  ///< Of W1. Its K is the batch, padded if the method transposes x.
};

StepProblems problems_of(const Method& method, const StepShape& shape, const Precision& precision);

Refusal refusal_of(const Method& method, const StepShape& shape, const Precision& precision,
                   const DeviceInfo& device);

/// What a real network trains with: `fused`, or else our best kernel that uses the precision's own
/// hardware, or else a vendor's. Throws InputError if there is none.
Method preferred_method(std::vector<Method> methods, const StepShape& shape,
                        const Precision& precision, Device& device);

/// Why a step was out of memory: "needs 6500000000 bytes, ...".
std::string memory_shortage(const Method& method, const StepShape& shape,
                            const Precision& precision, const DeviceInfo& device);

}  // namespace gemmscope
