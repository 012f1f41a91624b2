#include "bench/run/environment.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <vector>

#include "core/results/profilers.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

enum class Effect : std::uint8_t { arithmetic, blocking, profiler, instructions };

struct Variable {
  const char* name;
  Effect effect;
};

constexpr std::array kVariables{
    // Even 0 does harm: the tf32 rows would then run as FP32.
    Variable{"NVIDIA_TF32_OVERRIDE", Effect::arithmetic},
    Variable{"CUBLAS_EMULATE_SINGLE_PRECISION", Effect::arithmetic},
    Variable{"CUBLAS_EMULATE_DOUBLE_PRECISION", Effect::arithmetic},
    Variable{"CUBLAS_EMULATION_STRATEGY", Effect::arithmetic},
    Variable{"ONEDNN_DEFAULT_FPMATH_MODE", Effect::arithmetic},
    Variable{"DNNL_DEFAULT_FPMATH_MODE", Effect::arithmetic},
    Variable{"CUDA_LAUNCH_BLOCKING", Effect::blocking},
    Variable{"ONEDNN_MAX_CPU_ISA", Effect::instructions},
    Variable{"DNNL_MAX_CPU_ISA", Effect::instructions},
};

}  // namespace

Environment clean_environment() {
  Environment environment;
  std::vector variables(kVariables.begin(), kVariables.end());
  for (const char* name : kProfilerVariables) variables.push_back({name, Effect::profiler});
  for (const auto& [name, effect] : variables) {
    const auto value = os::get_env(name);
    if (!value) continue;
    environment.context[fmt::format("env_{}", name)] = *value;
    if (effect == Effect::arithmetic) {
      os::unset_env(name);
      environment.warnings.push_back(fmt::format(
          "{}={} is ignored, so that each row computes in the precision it names", name, *value));
    } else if (effect == Effect::blocking && !value->empty() && *value != "0") {
      environment.warnings.push_back(
          fmt::format("{}={} makes every launch wait: times are unsound", name, *value));
    } else if (effect == Effect::profiler) {
      environment.warnings.push_back(
          fmt::format("a profiler or sanitizer is attached ({} is set): times are unsound", name));
    }
  }
  return environment;
}

}  // namespace gemmscope
