#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "cuda/runtime.hpp"
#include "kernels/common/enqueue.hpp"
#include "kernels/common/ptx.cuh"
#include "kernels/sm90/gpcs.hpp"
#include "kernels/sm90/tma_params.hpp"

namespace gemmscope::gpu {
namespace {

using cuda::check;

constexpr int kSizes = std::tuple_size_v<ClusterOccupancy>;
/// By the size of a cluster.
using Lists = std::array<std::vector<int>, kSizes>;

__device__ int sm_of_block[kSizes][kMostBlocks];

/// It lingers, so that no SM is free again before the last block has one.
__global__ void note_sm_kernel(int size) {
  constexpr int kClocks = 6000;
  const auto start = clock64();
  asm("mov.u32 %0, %%smid;" : "=r"(sm_of_block[size][blockIdx.x]));
  while (clock64() - start < kClocks) {
  }
}

/// The SM of each block.
Lists watch_grids(cudaStream_t stream) {
  EntryPoint entry{.function = reinterpret_cast<const void*>(note_sm_kernel),
                   .threads = kWarp,
                   .shared_bytes = static_cast<std::size_t>(
                       cuda::attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
                   .starts_early = false};
  Lists sms;
  for (entry.cluster = 2; entry.cluster < kSizes; ++entry.cluster) {
    std::vector<int>& of_size = sms.at(entry.cluster);
    of_size.resize(resident_blocks(entry, {}));
    if (of_size.empty()) continue;
    enqueue(entry, static_cast<int>(of_size.size()), stream, entry.cluster);
    check(cudaMemcpyFromSymbolAsync(of_size.data(), sm_of_block, std::span(of_size).size_bytes(),
                                    entry.cluster * sizeof sm_of_block[0], cudaMemcpyDeviceToHost,
                                    stream),
          "cudaMemcpyFromSymbolAsync");
  }
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  return sms;
}

/// A cluster lies in one GPC, so SMs that were ever in one cluster belong together.
Lists gpcs_from(const Lists& sms) {
  std::map<int, int> gpc_of_sm;
  for (int size = 2; size < kSizes; ++size) {
    const std::vector<int>& blocks = sms.at(size);
    for (const int sm : blocks) gpc_of_sm.emplace(sm, sm);
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      const int own = gpc_of_sm[blocks[block]];
      const int first = gpc_of_sm[blocks[block - block % size]];
      for (auto& [sm, gpc] : gpc_of_sm) gpc = gpc == own ? first : gpc;
    }
  }
  Lists gpcs;
  for (int size = 2; size < kSizes; ++size) {
    for (std::size_t block = 0; block < sms.at(size).size(); block += size) {
      gpcs.at(size).push_back(gpc_of_sm[sms.at(size)[block]]);
    }
  }
  return gpcs;
}

}  // namespace

std::span<const int> gpcs_of_clusters(int size, Stream stream) {
  if (size == 1) return {};
  static std::mutex mutex;
  static std::map<int, Lists> of_gpu;
  const int gpu = cuda::current_gpu();
  const std::scoped_lock lock(mutex);
  if (!of_gpu.contains(gpu)) of_gpu[gpu] = gpcs_from(watch_grids(cuda::native(stream)));
  return of_gpu[gpu].at(size);
}

}  // namespace gemmscope::gpu
