// The `wgmma` kernel on packed weights: integers and 2:4 sparse ones.

#include "kernels/sm90/store_tile.cuh"

namespace gemmscope::gpu {
namespace {

template <typename Format, int kWidest>
std::vector<Variant> variants_up_to() {
  return hopper_variants<Unpacked<Format>, StoreTile, Sides<64, 16>, Sides<128, 16>, Sides<128, 32>,
                         Sides<128, 64>, Sides<128, 128>, Sides<128, kWidest>>();
}

/// Scales by group need a second set of sums, which leaves registers for a narrower tile only.
template <int kBits>
std::vector<Variant> integer_variants(const Problem& problem) {
  return problem.scaling == Scaling::group ? variants_up_to<Weights<kBits, true>, 160>()
                                           : variants_up_to<Weights<kBits, false>, 256>();
}

}  // namespace

std::vector<Variant> packed_variants(const Problem& problem) {
  if (problem.precision->sparse()) return variants_up_to<Sparse, 256>();
  return problem.precision->weight == Type::i8 ? integer_variants<8>(problem)
                                               : integer_variants<4>(problem);
}

}  // namespace gemmscope::gpu
