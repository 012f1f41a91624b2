#pragma once

// Instructions that every kernel family uses, with a plain stand-in on cards that lack one.

#include <cuda_runtime.h>

#include <concepts>

#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

/// Unless told its range, the compiler spends several instructions on each division of it.
__device__ inline int thread_index() {
  const auto index = static_cast<int>(threadIdx.x);
  __builtin_assume(index >= 0 && index < 1024);
  return index;
}
__device__ inline int block_index() { return static_cast<int>(blockIdx.x); }
__device__ inline int lane_index() { return thread_index() % kWarp; }

/// The same number, though the compiler cannot tell. It then cannot work out an epilogue's
/// addresses before the main loop, and hold them in registers that the sums need.
__device__ inline unsigned fresh_thread_index() {
  unsigned index = threadIdx.x;
  asm volatile("" : "+r"(index));
  return index;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// The block's dynamic shared memory, aligned as the widest swizzle needs.
template <typename Layout>
__device__ Layout& shared_memory() {
  extern __shared__ __align__(1024) unsigned char bytes[];
  return *reinterpret_cast<Layout*>(bytes);
}

/// Where a row keeps a chunk, as TMA's 128-byte swizzle has it. Eight rows put one chunk in eight
/// different groups of banks.
__device__ inline int swizzle(int row, int chunk) { return chunk ^ (row & 7); }

/// From 9.0 on a grid may start while the one before it in the stream still runs. It must call
/// this before it touches global memory, and may then invite the grid after it in turn.
__device__ inline void await_previous_grid([[maybe_unused]] bool invite_next = true) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (invite_next) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Loads a chunk, and has L2 fetch the rest of its line. Not for a grid that starts early: such a
/// load may move above await_previous_grid.
__device__ inline uint4 load_chunk(const uint4* from) {
  uint4 chunk;
  asm volatile("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(from));
  return chunk;
}

/// The same for what is read once, and so should push nothing out of L1.
__device__ inline uint4 load_once(const uint4* from) {
  uint4 chunk;
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(from));
  return chunk;
}

/// Volatile, as the loads above are, so that the compiler moves none of them closer to its use.
__device__ inline uint4 load_cached(const uint4* from) {
  uint4 chunk;
  asm volatile("ld.global.ca.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "l"(from));
  return chunk;
}

/// Stores a chunk if `wanted`. In C++ the compiler would branch around each such store.
__device__ inline void store_chunk(uint4* to, const uint4& chunk, bool wanted) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%0], {%1, %2, %3, %4}; }" ::"l"(
          to),
      "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "r"(static_cast<unsigned>(wanted)));
}

/// Has L2 fetch 128 bytes.
__device__ inline void prefetch_line(const void* line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

/// If `wanted`, starts to copy a chunk to shared memory, or to put zeros in its place.
__device__ inline void copy_chunk(unsigned to, const uint4* from, bool zeros, bool wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred z, p; setp.ne.u32 z, %2, 0; setp.ne.u32 p, %3, 0;"
      " @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16, z; }" ::"r"(to),
      "l"(from), "r"(static_cast<unsigned>(zeros)), "r"(static_cast<unsigned>(wanted)));
#else
  if (wanted) *static_cast<uint4*>(__cvta_shared_to_generic(to)) = zeros ? uint4{} : __ldg(from);
#endif
}

/// `from + pitch * rows` in one instruction. Left to itself, the compiler spends four or five.
__device__ inline const uint4* rows_below(const uint4* from, int pitch, int rows) {
  const uint4* below = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(below) : "r"(pitch), "r"(rows * 16), "l"(from));
  return below;
}

/// Closes a group of copies.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits until all but the last `kPending` of this thread's groups have arrived.
template <int kPending>
__device__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

/// A barrier for some warps of a block. Number 0 is that of __syncthreads.
__device__ inline void sync_warps(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Counts at such a barrier, and does not wait.
__device__ inline void arrive(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Such a barrier that also tells each thread whether any of them voted yes.
__device__ inline bool sync_and_vote(int barrier, int threads, bool yes) {
  unsigned any = 0;
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %3, 0; bar.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
      : "=r"(any)
      : "r"(barrier), "r"(threads), "r"(static_cast<unsigned>(yes))
      : "memory");
  // A warp's own vote shows the compiler that its lanes stay together.
  return __any_sync(~0U, static_cast<int>(any)) != 0;
}

/// A barrier for every thread of a cluster that has not exited, from 9.0 on. It orders shared
/// memory only, which spares it a trip to L2.
__device__ inline void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "fence.release.sync_restrict::shared::cta.cluster;"
      " barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
          : "memory");
#endif
}

/// The two halves of a cluster's barrier. With `kReleases`, those who wait see what this thread has
/// written to their shared memory.
template <bool kReleases>
__device__ void arrive_in_cluster() {
#if __CUDA_ARCH__ >= 900
  if constexpr (kReleases) {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
  } else {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }
#endif
}

__device__ inline void await_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

/// The same place in the shared memory of the cluster's block `rank`.
template <typename Value>
__device__ Value* in_block(Value* mine, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(mine) : "r"(rank));
#endif
  return mine;
}

/// Keeps the compiler from moving work on these registers across this point.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <std::integral Word, int kCount>
__device__ void pin(Word (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+r"(sums[i])::"memory");
}

/// `bits & mask | base` in one instruction. With two constants, the compiler spends two.
__device__ inline unsigned and_or(unsigned bits, unsigned mask, unsigned base) {
  unsigned result = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(result) : "r"(bits), "r"(mask), "r"(base));
  return result;
}

/// Counts up, and back to 0 after `last`. Returns the old count. Whoever counts later sees all
/// that this thread wrote or saw before.
__device__ inline unsigned count_arrival(unsigned* counter, unsigned last) {
  unsigned old = 0;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(old)
               : "l"(counter), "r"(last)
               : "memory");
  return old;
}

}  // namespace gemmscope::gpu
