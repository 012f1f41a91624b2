#pragma once

#include <array>

namespace gemmscope {

/// Set in the environment of a program that runs under a profiler or sanitizer. A run records
/// them, and the gate refuses its times.
inline constexpr std::array kProfilerVariables{
    "CUDA_INJECTION64_PATH", "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
    "NV_SANITIZER_INJECTION_PORT_BASE", "NSYS_PROFILING_SESSION_ID"};

}  // namespace gemmscope
