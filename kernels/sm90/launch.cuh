#pragma once

// What the launches of the Hopper kernels share.

#include "kernels/common/launch.hpp"
#include "kernels/sm90/pipeline.cuh"

namespace gemmscope::gpu {

inline Refusal needs_hopper(const DeviceInfo& gpu) {
  if (gpu.capability == 90) return {};
  return "wgmma exists only on compute capability 9.0";
}

/// The rows of A and of B in a tile.
template <int kA, int kB>
struct Sides {
  template <typename Step>
  using Tile = HopperTile<Step, kA, kB>;
};

template <int kA, int kB>
struct PingPong {
  template <typename Step>
  using Tile = HopperTile<Step, kA, kB, Consumers::ping_pong>;
};

/// One consumer cannot expand weights as fast as they arrive, so several share a lone slice.
template <int kB, int kLayers>
struct Layered {
  template <typename Step>
  using Tile = HopperTile<Step, kSliceRows, kB, Consumers::cooperative, kLayers>;
};

inline std::vector<Variant> joined(std::vector<Variant> first, const std::vector<Variant>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Each tile by each of the epilogue's routes: alone and, unless B is too small to matter, in both
/// kinds of pair. Packed weights are never shared.
template <typename Step, template <typename> typename Epilogue, typename... Tiles>
std::vector<Variant> hopper_variants() {
  using Format = Step::Format;
  std::vector<Variant> all;
  const auto add = [&]<typename T>(T /*tile*/) {
    using Ending = Epilogue<T>;
    const EntryPoint entry{reinterpret_cast<const void*>(hopper_kernel<T, Ending>), T::kThreads,
                           sizeof(HopperShared<T, Ending>)};
    // A lone consumer has no other to cover for it while it waits for its own products.
    const double overhead =
        Step::kOverhead + (T::kConsumers == 1 && !Step::kStaysInFlight ? 11 : 0);
    // Loops that wait for their products measured faster in pairs, and the others did not.
    const double pair_gain = Step::kStaysInFlight ? 1 : 1.015;
    for (const Cluster cluster : {Cluster{1, 1}, Cluster{2, 1}, Cluster{1, 2}}) {
      const bool alone = cluster.size() == 1;
      if (Step::kPacked ? cluster.b > 1 : !alone && T::kB < 32) continue;
      const double efficiency = T::kB / (T::kB + overhead) * (alone ? 1 : pair_gain);
      for (const StoreRoute route : Ending::kRoutes) {
        all.push_back({.entry = entry,
                       .tiling = {T::kA, T::kB, T::kBoxes * kBoxBytes / Format::kBytes, T::kStages,
                                  efficiency, cluster, alone, 1.0 * Step::kSliceSpace / kSliceRows,
                                  T::kPingPong, route,
                                  T::kSlices * (Ending::kStoredBy == StoredBy::warp ? 4 : 1)},
                       .unit = Format::kUnit,
                       .first = route == StoreRoute::rows ? First::x : First::w,
                       .prep = Step::kPrep,
                       .costs = &kHopperCosts,
                       .store_rows = T::kStoreRows});
      }
    }
  };
  (add(typename Tiles::template Tile<Step>{}), ...);
  return all;
}

}  // namespace gemmscope::gpu
