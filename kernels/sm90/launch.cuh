#pragma once

// What the launches of the Hopper kernels share.

#include "kernels/common/launch.hpp"
#include "kernels/sm90/pipeline.cuh"

namespace gemmscope::gpu {

inline Refusal needs_hopper(const DeviceInfo& gpu) {
  if (gpu.capability == 90) return {};
  return "wgmma exists only on compute capability 9.0";
}

/// Each tile with W as A: alone and, unless B is too small to matter, in both kinds of pair.
template <typename Element, template <typename, int> typename Epilogue, typename... Tiles>
std::vector<Variant> hopper_variants() {
  std::vector<Variant> all;
  const auto add = [&]<typename T>(T /*tile*/) {
    using Ending = Epilogue<Element, T::kB>;
    const Entry entry{reinterpret_cast<const void*>(hopper_kernel<Element, T, Ending>), T::kThreads,
                      sizeof(HopperShared<T, Ending>)};
    // A narrow instruction spends more of its time on reading A.
    const double efficiency = T::kB / (T::kB + 16.0);
    for (const Cluster cluster : {Cluster{1, 1}, {2, 1}, {1, 2}}) {
      const bool alone = cluster.size() == 1;
      if (!alone && T::kB < 32) continue;
      all.push_back(
          {entry,
           {T::kA, T::kB, T::kBoxes * kBoxColumns, T::kStages, efficiency, cluster, alone},
           kTensorUnit<Element>,
           First::w});
    }
  };
  (add(Tiles{}), ...);
  return all;
}

inline Boxes boxes_of(const Matrix& matrix, int rows) {
  const int columns = matrix.chunks * kPerChunk<__half>;
  return {tensor_map(matrix.data, matrix.rows, columns, rows),
          tensor_map(matrix.data, matrix.rows, columns, (matrix.rows - 1) % rows + 1), rows};
}

inline Feed feed_for(const Job& job, const Tiling& tiling) {
  return {boxes_of(job.a, tiling.a_rows / tiling.cluster.b),
          boxes_of(job.b, tiling.b_rows / tiling.cluster.a), tiling.cluster};
}

}  // namespace gemmscope::gpu
