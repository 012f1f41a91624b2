#pragma once

#include <cstddef>
#include <cstdint>

namespace gemmscope::cpu {

/// Gives the same bits as `encode`. A verdict charges bf16 this function's time, so it makes one
/// pass, in the widest vectors and on the threads that the GEMM has. The arrays must not overlap.
void cast_to_bf16(std::uint16_t* to, const float* from, std::size_t count);

}  // namespace gemmscope::cpu
