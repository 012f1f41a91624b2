#pragma once

// 2:4 sparse weights. They are packed ahead of time into blocks of 64 rows, as wgmma reads them
// from shared memory, so that a block is one run of memory.

#include "kernels/common/format.cuh"
#include "kernels/common/operands/operand_prep.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

inline constexpr int kSparseRows = 64;
inline constexpr int kSparseThreads = 4 * kWarp;
/// Rows are filled up with zeros to a multiple of this, the deepest step that a kernel takes.
inline constexpr int kSparseDepth = 512;

/// Two of every four weights, and where they were. A fragment of them spans 32 of K.
struct Sparse : Bf16 {
  static constexpr Unit kUnit = Unit::tensor_sparse;
  static constexpr int kColumns = 64;

  struct alignas(kChunkBytes) Block {
    /// For each 16 columns, a word for each of a row's four groups. So eight rows of them are a
    /// register of a warp's fragment.
    unsigned kept[kColumns / 16][kSparseRows][4];
    /// Thread t of four has columns 16t onwards: its upper row's in the low half, 2 bits a weight.
    unsigned places[kSparseThreads];
  };
};

/// The blocks of one band of rows. Past the edge the last band repeats, since a sparse instruction
/// needs valid places even where its sums are dropped.
__device__ inline const Sparse::Block* band_of(const ChunkRows& w, int band) {
  const std::size_t inside = min(band, (w.rows - 1) / kSparseRows);
  return reinterpret_cast<const Sparse::Block*>(static_cast<const uint4*>(w.data) +
                                                inside * w.chunks);
}

PackedWeights pack_sparse(const Problem& problem, const Operands& from, Device& device);
Preparer prepare_sparse(const Problem& problem, Device& device);

/// X in rows, and W in blocks, band by band. W's `chunks` are those of a band.
inline constexpr OperandPrep kSparseOperands{prepare_sparse, pack_sparse};

}  // namespace gemmscope::gpu
