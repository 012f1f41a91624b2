#pragma once

#include <cuda.h>

#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

/// A row of a box has 128 bytes, as the widest swizzle needs.
inline constexpr int kBoxChunks = 8;
inline constexpr int kBoxBytes = kBoxChunks * kChunkBytes;
/// A map counts columns in 32-bit words, whatever they hold.
inline constexpr int kBoxWords = kBoxBytes / 4;

/// Tells TMA how to move boxes of `box_rows` of a matrix. With `to_tf32` it rounds FP32 numbers on
/// their way, which a Tensor Core would truncate.
CUtensorMap tensor_map(const ChunkRows& matrix, int box_rows, bool to_tf32 = false);

}  // namespace gemmscope::gpu
