#pragma once

#include <array>
#include <map>
#include <string>

namespace gemmscope {

/// Set in the environment of a program that runs under a profiler or sanitizer. A run records
/// them, and neither the gate nor a report takes its times.
inline constexpr std::array kProfilerVariables{
    "CUDA_INJECTION64_PATH", "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
    "NV_SANITIZER_INJECTION_PORT_BASE", "NSYS_PROFILING_SESSION_ID"};

/// The first of them that a run's context has recorded; null if there is none.
inline const char* profiler_in(const std::map<std::string, std::string>& context) {
  for (const char* variable : kProfilerVariables) {
    if (context.contains(std::string("env_") + variable)) return variable;
  }
  return nullptr;
}

}  // namespace gemmscope
