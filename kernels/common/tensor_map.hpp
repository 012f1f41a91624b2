#pragma once

#include <cuda.h>

namespace gemmscope::gpu {

/// The 16-bit elements in a row of a box: 128 bytes, as the widest swizzle needs.
inline constexpr int kBoxColumns = 64;

/// Tells TMA how to move boxes of `box_rows` of a dense 16-bit matrix whose rows are whole chunks.
CUtensorMap tensor_map(const void* data, int rows, int columns, int box_rows);

}  // namespace gemmscope::gpu
