// The `wgmma` kernel on packed weights: integers and 2:4 sparse ones.

#include "kernels/sm90/store_tile.cuh"

namespace gemmscope::gpu {

std::vector<Variant> packed_variants(const Problem& problem) {
  return with_packed_format(problem, []<typename Format>(Format /*format*/) {
    // Scales by group need a second set of sums, which leaves registers for a narrower tile only.
    constexpr int kWidest = Format::kColumns == kGroupColumns ? 160 : 256;
    return hopper_variants<Unpacked<Format>, StoreTile, Sides<64, 16>, Sides<128, 16>,
                           Sides<128, 32>, Sides<128, 64>, Sides<128, 128>, Sides<128, kWidest>>();
  });
}

}  // namespace gemmscope::gpu
