#pragma once

// Weights that reach the Tensor Cores through registers: integers, which are expanded on the way,
// and 2:4 sparse ones. They are packed ahead of time into blocks of 64 rows, in the order in which
// four warps hold them, so that a block is one run of memory and a thread's share is whole chunks.
//
// A fragment is 16 rows by 16 numbers, in four words a thread: see warp_mma.cuh.

#include <climits>

#include "core/errors.hpp"
#include "kernels/common/format.cuh"
#include "kernels/common/operands/operand_prep.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

inline constexpr int kPackedRows = 64;
inline constexpr int kPackedThreads = 4 * kWarp;
/// Rows are filled up with zeros to a multiple of this, the deepest step that a kernel takes.
inline constexpr int kPackedDepth = 512;

/// Integer weights for FP16 activations. Each is stored with half of its range added.
template <int kBits, bool kGrouped>
struct Weights : Fp16 {
  static constexpr bool kScaled = !kGrouped;
  static constexpr int kColumns = kGrouped ? kGroupColumns : 64;
  static constexpr int kWordsPerFragment = kBits / 4;
  static constexpr int kChunks = kColumns / 16 * kWordsPerFragment / 4;

  struct Numbers {
    uint4 chunks[kChunks][kPackedThreads];
  };
  struct Group : Numbers {
    float2 scales[kPackedThreads / 4];  ///< Of the two rows that four neighbouring threads hold.
  };
  using Block = std::conditional_t<kGrouped, Group, Numbers>;

  /// Bits that are set into the mantissa of 1024 count whole units, so one logical operation and
  /// one subtraction turn two integers into FP16.
  __device__ static void expand(unsigned (&fragment)[4], const uint4 (&chunks)[kChunks],
                                int index) {
    constexpr unsigned kBase = 0x64006400;
    const auto word = [&](int i) { return word_of(chunks[i / 4], i % 4); };
    const auto times_plus = [](unsigned pair, float factor, float term) {
      return as_word(__hfma2(as_half2(pair), __float2half2_rn(factor), __float2half2_rn(term)));
    };
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if constexpr (kBits == 8) {
        const unsigned bytes = word(2 * index + i);
        fragment[2 * i] = times_plus(__byte_perm(bytes, kBase, 0x5250), 1, -1024 - 128);
        fragment[2 * i + 1] = times_plus(__byte_perm(bytes, kBase, 0x5351), 1, -1024 - 128);
      } else {
        const unsigned nibbles = word(index) >> (8 * i);
        fragment[2 * i] = times_plus(and_or(nibbles, 0x000F000F, kBase), 1, -1024 - 8);
        fragment[2 * i + 1] = times_plus(and_or(nibbles, 0x00F000F0, kBase), 1 / 16.0F, -64 - 8);
      }
    }
  }
};

/// Two of every four weights, and where they were. A fragment of them spans 32 of K.
struct Sparse : Bf16 {
  static constexpr Unit kUnit = Unit::tensor_sparse;
  static constexpr int kColumns = 64;

  struct Block {
    uint4 fragments[2][kPackedThreads];
    /// Thread t of four has columns 16t onwards: its upper row's in the low half, 2 bits a weight.
    unsigned places[kPackedThreads];
  };
};

/// The blocks of one band of rows. Past the edge the last band repeats, since a sparse instruction
/// needs valid places even where its sums are dropped.
__device__ inline const void* band_of(const ChunkRows& w, int band) {
  const std::size_t inside = min(band, (w.rows - 1) / kPackedRows);
  return static_cast<const uint4*>(w.data) + inside * w.chunks;
}

inline bool is_packed(const Precision& precision) {
  return precision.sparse() || (precision.scales_w() && !precision.scales_x());
}

/// Calls `use` with the format of a problem whose precision is packed.
template <typename Use>
auto with_packed_format(const Problem& problem, const Use& use) {
  if (problem.precision->sparse()) return use(Sparse{});
  const bool grouped = problem.w.scales == kPerGroup;
  if (problem.w.type == Type::i8) {
    return grouped ? use(Weights<8, true>{}) : use(Weights<8, false>{});
  }
  return grouped ? use(Weights<4, true>{}) : use(Weights<4, false>{});
}

/// How a problem's W is cut into the blocks of a format.
template <typename Format>
struct Blocks {
  explicit Blocks(const Problem& problem)
      : across(ceil_div<std::int64_t>(problem.k, kPackedDepth) * (kPackedDepth / Format::kColumns)),
        count(ceil_div<std::int64_t>(problem.n, kPackedRows) * across),
        band_chunks(std::int64_t{sizeof(typename Format::Block) / kChunkBytes} * across) {
    if (std::max(count, band_chunks) > INT_MAX) throw Unsupported("W is too large to pack");
  }

  std::int64_t across;
  std::int64_t count;
  std::int64_t band_chunks;
};

template <typename Format>
PackedWeights pack_blocks(const Problem& problem, const Operands& from, Device& device);

template <typename Format>
Preparer prepare_blocks(const Problem& problem, Device& device) {
  return [n = static_cast<int>(problem.n),
          chunks = static_cast<int>(Blocks<Format>(problem).band_chunks),
          x = whole_chunks(problem.m, problem.k * Format::kBytes, device)](const Operands& operands,
                                                                           Stream stream) {
    return KernelOperands{
        x(operands.x, stream), {operands.packed, n, chunks}, {.w = operands.scales.w}};
  };
}

/// X as it lies, and W in blocks, band by band. W's `chunks` are those of a band.
template <typename Format>
inline constexpr OperandPrep kPackedOperands{prepare_blocks<Format>, pack_blocks<Format>};

}  // namespace gemmscope::gpu
