#pragma once

// The tiles that the Hopper kernels are compiled for, and what their launches share.

#include "kernels/common/launch.hpp"
#include "kernels/sm90/pipeline.cuh"

namespace gemmscope::gpu {

inline Refusal needs_hopper(const DeviceInfo& gpu) {
  if (gpu.capability == 90) return {};
  return "wgmma exists only on compute capability 9.0";
}

template <typename Element, typename T, typename Epilogue>
Variant hopper_variant(double efficiency, Cluster cluster, First first) {
  return {{reinterpret_cast<const void*>(hopper_kernel<Element, T, Epilogue>), T::kThreads,
           sizeof(HopperShared<T, Epilogue>)},
          {T::kA, T::kB, T::kBoxes * kBoxColumns, T::kStages, efficiency, cluster,
           cluster.size() == 1},
          kTensorUnit<Element>,
          first};
}

/// The variants with W as A, each alone and, where B is worth sharing, in clusters of two.
template <typename Element, template <typename, int> typename Epilogue, bool kAll = true>
std::vector<Variant> wide_variants() {
  std::vector<Variant> all;
  const auto add = [&]<typename T>(T /*tile*/, double efficiency) {
    for (const Cluster cluster : {Cluster{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}}) {
      if (cluster.size() > 1 && (T::kB < 32 || T::kB % (8 * cluster.a) != 0)) continue;
      all.push_back(
          hopper_variant<Element, T, Epilogue<Element, T::kB>>(efficiency, cluster, First::w));
    }
  };
  add(HopperTile<128, 256, 1, 4>{}, 0.85);
  add(HopperTile<128, 128, 1, 6>{}, 0.85);
  add(HopperTile<128, 64, 2, 4>{}, 0.85);
  add(HopperTile<64, 128, 1, 8>{}, 0.85);
  add(HopperTile<64, 64, 2, 6>{}, 0.85);
  add(HopperTile<64, 16, 4, 5>{}, 0.85);
  if constexpr (kAll) {
  add(HopperTile<128, 240, 1, 4>{}, 0.85);
  add(HopperTile<128, 224, 1, 4>{}, 0.85);
  add(HopperTile<128, 208, 1, 5>{}, 0.85);
  add(HopperTile<128, 192, 1, 4>{}, 0.85);
  add(HopperTile<128, 176, 1, 5>{}, 0.85);
  add(HopperTile<128, 160, 1, 5>{}, 0.85);
  add(HopperTile<128, 144, 1, 6>{}, 0.85);
  add(HopperTile<128, 112, 1, 7>{}, 0.85);
  add(HopperTile<128, 96, 1, 7>{}, 0.85);
  add(HopperTile<128, 80, 1, 8>{}, 0.85);
  add(HopperTile<192, 192, 1, 4>{}, 0.85);
  add(HopperTile<192, 176, 1, 4>{}, 0.85);
  add(HopperTile<192, 96, 1, 5>{}, 0.85);
  add(HopperTile<128, 32, 2, 5>{}, 0.85);
  add(HopperTile<64, 128, 2, 4>{}, 0.85);
  add(HopperTile<64, 96, 2, 5>{}, 0.85);
  add(HopperTile<64, 80, 2, 5>{}, 0.85);
  add(HopperTile<64, 64, 1, 6>{}, 0.85);
  add(HopperTile<64, 48, 2, 7>{}, 0.85);
  add(HopperTile<64, 32, 2, 8>{}, 0.85);
  add(HopperTile<64, 16, 2, 5>{}, 0.85);
  }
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
