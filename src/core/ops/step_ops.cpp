#include "core/ops/step_ops.hpp"

#include <array>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

StepOps& entry_of(Backend backend) noexcept {
  static std::array<StepOps, 2> all;
  return backend == Backend::cpu ? all.front() : all.back();
}

}  // namespace

const StepOps& step_ops(Backend backend) {
  const StepOps& ops = entry_of(backend);
  if (ops.head == nullptr) throw DeviceError("this build cannot train on that device");
  return ops;
}

StepOpsRegistration::StepOpsRegistration(const StepOps& ops) noexcept {
  entry_of(ops.backend) = ops;
}

}  // namespace gemmscope
