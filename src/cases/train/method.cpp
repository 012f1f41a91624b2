#include "cases/train/method.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/mlp/case.hpp"
#include "core/errors.hpp"

namespace gemmscope {

std::vector<Method> methods_of(std::span<const Kernel> kernels, const StepOps& ops) {
  std::vector<Method> methods;
  const auto forward = std::ranges::find(kernels, "wgmma", &Kernel::name);
  for (const Kernel& kernel : kernels) {
    if (kernel.backend != ops.backend || kernel.most_rows < kLongestSide) continue;
    if (kernel.configs) {
      methods.push_back({kernel.name, &kernel, &ops});
    } else if (kernel.name == "fused" && forward != kernels.end()) {
      // That kernel's own forward pass never stores the hidden layer, which the way back needs.
      methods.push_back({kernel.name, &*forward, &ops, true});
    }
  }
  return methods;
}

StepProblems problems_of(const Method& method, const StepShape& shape, const Precision& precision) {
  std::vector<Problem> layers =
      mlp_layers({shape.batch, shape.hidden, shape.features}, shape.classes, precision);
  for (Problem& layer : layers) layer.live = true;
  const bool transposes = method.extras().x_transposed;
  Problem gradient = problem_of(
      {.shape = {shape.hidden, shape.features, transposes ? shape.padded() : shape.batch},
       .layout = transposes ? Layout::nt : Layout::nn},
      precision);
  gradient.y.type = Type::f32;
  gradient.live = true;
  return {layers.front(), layers.back(), gradient};
}

Refusal refusal_of(const Method& method, const StepShape& shape, const Precision& precision,
                   const DeviceInfo& device) {
  const Type type = working_type(precision);
  if (method.fused && type == Type::f32) return fmt::format("it has no {}", precision.name);
  const auto [hidden, logits, gradient] = problems_of(method, shape, precision);
  for (const Problem& problem : {hidden, logits}) {
    if (Refusal refusal = refusal_of(*method.gemms, {&problem, 1}, device)) return refusal;
  }
  if (!method.fused) return refusal_of(*method.gemms, {&gradient, 1}, device);
  if (method.ops->refuses_fused == nullptr) return "this device has no fused update";
  return method.ops->refuses_fused(
      {.hidden = shape.hidden,
       .features = shape.features,
       .padded = shape.padded(),
       .w1 = {.count = shape.hidden * shape.features, .copy_type = type}},
      device);
}

Method preferred_method(std::vector<Method> methods, const StepShape& shape,
                        const Precision& precision, Device& device) {
  std::erase_if(methods, [](const Method& method) { return method.gemms->role == Role::lesson; });
  std::ranges::stable_sort(methods, std::greater(), [](const Method& method) {
    return std::tuple(method.fused, method.gemms->role == Role::tuned, method.gemms->rank);
  });
  std::string reason = "this build has no kernel for it";
  for (const Method& method : methods) {
    if (const Refusal refusal = refusal_of(method, shape, precision, device.info())) {
      reason = fmt::format("{}: {}", method.name, *refusal);
      continue;
    }
    try {
      const auto configs =
          method.gemms->configs(problems_of(method, shape, precision).hidden, device);
      if (configs.at(0).unit == precision.unit) return method;
      reason =
          fmt::format("{}: it would not use the {} unit", method.name, name_of(precision.unit));
    } catch (const Unsupported& refusal) {
      reason = fmt::format("{}: {}", method.name, refusal.what());
    }
  }
  throw InputError(
      fmt::format("{} cannot train in {} ({})", device.info().name, precision.name, reason));
}

std::string memory_shortage(const Method& method, const StepShape& shape,
                            const Precision& precision, const DeviceInfo& device) {
  // Weights start from a copy, which a benchmark keeps for its checks.
  const double start = 4 * static_cast<double>(shape.hidden) * static_cast<double>(shape.features);
  return fmt::format("needs {:.0f} bytes, and fewer of the device's {} are free",
                     start + step_bytes(shape, precision, method.extras()), device.memory_bytes);
}

}  // namespace gemmscope
