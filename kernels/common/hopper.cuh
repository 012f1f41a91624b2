#pragma once

// Hopper's barriers, bulk copies (TMA), clusters and warpgroup multiplies (wgmma).

#include <cuda.h>

#include <cstdint>

#include "kernels/common/format.cuh"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

inline constexpr int kWarpgroup = 4 * kWarp;

/// A barrier in shared memory. A phase ends once all arrivals and all expected bytes are in.
class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Arrives at this barrier's twin in a block of the cluster.
  __device__ void arrive_in(int rank) {
    asm volatile(
        "{ .reg .u32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        " mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  /// Waits for the phase of that parity to end. A deadlock traps, where it would hang the GPU.
  __device__ void await(unsigned parity) const {
    asm volatile(
        "{ .reg .pred p; .reg .u32 tries; mov.u32 tries, 0;\n"
        "again:\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
        "  @p bra done;\n"
        "  add.u32 tries, tries, 1;\n"
        "  setp.lt.u32 p, tries, 0x4000000;\n"
        "  @p bra again;\n"
        "  trap;\n"
        "done: }" ::"r"(address()),
        "r"(parity)
        : "memory");
  }

  [[nodiscard]] __device__ unsigned address() const { return shared_address(&state_); }

 private:
  std::uint64_t state_;
};

/// Shows new barriers to the copy engine and to the cluster's other blocks.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ inline int rank_in_cluster() {
  int rank = 0;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// A warpgroup gives registers back to the block's pool, or takes more from it.
template <int kRegisters>
__device__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Whether this is the one lane of a full warp that is chosen to issue copies.
__device__ inline bool elected() {
  unsigned chosen = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }"
               : "=r"(chosen));
  return chosen != 0;
}

__device__ inline void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// Where a box starts: in words along a row, and then on each axis of its map.
using BoxCoord = int4;

/// Starts to load a box. What lies outside the tensor arrives as zeros, and counts towards the
/// barrier's bytes. No L2 cache hint measured faster than none.
__device__ inline void load_box(void* to, const CUtensorMap& map, const BoxCoord& at,
                                Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier.address())
      : "memory");
}

/// The same, to the same place and barrier in each block whose rank is a bit of `ranks`.
__device__ inline void multicast_box(void* to, const CUtensorMap& map, const BoxCoord& at,
                                     Barrier& barrier, int ranks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier.address()),
      "h"(static_cast<std::uint16_t>(ranks))
      : "memory");
}

/// Starts to load a plain run of bytes.
__device__ inline void load_run(void* to, const void* from, int bytes, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(barrier.address())
      : "memory");
}

/// Each thread that wrote a box calls this before the barrier that precedes `store_box`.
__device__ inline void publish_to_copy_engine() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Starts to store a box. What lies outside the matrix is dropped.
__device__ inline void store_box(const CUtensorMap& map, const BoxCoord& at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
          &map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(shared_address(from))
      : "memory");
}

/// Makes one group of the stores that this thread has started.
__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all but the last `kPending` groups no longer need their shared memory.
template <int kPending>
__device__ void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// Stores four 8x8 blocks. Lane l names row l % 8 of block l / 8.
__device__ inline void store_blocks(uint4* row, const unsigned (&blocks)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(blocks[0]), "r"(blocks[1]), "r"(blocks[2]), "r"(blocks[3])
      : "memory");
}

/// The same, with each block transposed.
__device__ inline void store_blocks_transposed(uint4* row, const unsigned (&blocks)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(row)),
               "r"(blocks[0]), "r"(blocks[1]), "r"(blocks[2]), "r"(blocks[3])
               : "memory");
}

/// Describes to wgmma a tile of swizzled 128-byte rows, aligned to 1024 bytes. A transposed tile
/// is a row of 64x64 squares.
__device__ inline std::uint64_t descriptor_of(const void* tile) {
  constexpr std::uint64_t kSquaresApart = std::uint64_t{8192 / kChunkBytes} << 16U;
  constexpr std::uint64_t kEightRowsApart = std::uint64_t{1024 / kChunkBytes} << 32U;
  constexpr std::uint64_t kSwizzle128 = std::uint64_t{1} << 62U;
  return (shared_address(tile) & 0x3FFFFU) / kChunkBytes | kSquaresApart | kEightRowsApart |
         kSwizzle128;
}

/// The same for a tile with no swizzle, which lies one column of chunks after another.
template <int kRows>
__device__ std::uint64_t descriptor_of_columns(const void* tile) {
  constexpr std::uint64_t kColumnsApart = std::uint64_t{kRows} << 16U;
  constexpr std::uint64_t kEightRowsApart = std::uint64_t{8} << 32U;
  return (shared_address(tile) & 0x3FFFFU) / kChunkBytes | kColumnsApart | kEightRowsApart;
}

/// The same tile, so many chunks further on. That takes one addition in 32 bits.
__device__ inline std::uint64_t moved(std::uint64_t descriptor, unsigned chunks) {
  return (descriptor & ~0xFFFFFFFFULL) | (static_cast<unsigned>(descriptor) + chunks);
}

/// Turns a descriptor into one of 64-byte rows. Groups of eight of them stay 1024 bytes apart.
inline constexpr std::uint64_t kToSwizzle64 = std::uint64_t{1} << 62U;

// wgmma(Format, Sum (&d)[N / 2], a, b, add) starts d[64xN] = a · bᵀ, plus d if `add`, over 32 bytes
// of each row. Each warp holds 16 rows of d, laid out as for mma.sync. `b` is a descriptor, and so
// is `a`, or in 16 bits a fragment in registers. In 16 bits, two template arguments say
// which of the descriptors are of transposed tiles.
//
// sparse_wgmma<kPair>(d, a, b, places) adds 32 bytes of each 2:4 row of A times 64 of each row of
// B. The first or the second pair of every four threads gives the places.
#include "wgmma_shapes.inc"

__device__ inline void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_wgmmas() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kPending>
__device__ void await_wgmmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

}  // namespace gemmscope::gpu
