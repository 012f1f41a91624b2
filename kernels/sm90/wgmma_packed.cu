// The `wgmma` kernel on packed weights: lossless, integer and 2:4 sparse ones.

#include "kernels/sm90/packed_steps.cuh"
#include "kernels/sm90/sparse_step.cuh"
#include "kernels/sm90/variants.cuh"

namespace gemmscope::gpu {
namespace {

template <typename Step, typename... More>
std::vector<Variant> variants_of() {
  return hopper_variants<Step, TmaOrPlainStore, Sides<128, 32>, Sides<128, 64>, Sides<128, 128>,
                         More...>();
}

}  // namespace

std::vector<Variant> packed_variants(const Problem& problem) {
  if (problem.precision->sparse()) {
    return variants_of<FromSparse, Sides<64, 16>, Sides<128, 16>, Sides<128, 256>>();
  }
  if (problem.precision->lossless) {
    using Step = FromStrips<LosslessStrip>;
    return joined(hopper_variants<Step, TmaStore, Layered<32, 4>, Layered<64, 3>, Sides<128, 32>,
                                  Sides<128, 64>, Sides<128, 128>, Sides<128, 192>, Sides<128, 256>,
                                  Sides<192, 64>, Sides<256, 32>, Sides<256, 64>>(),
                  hopper_variants<Step, PlainStore, Layered<32, 4>, Layered<64, 3>, Sides<128, 64>,
                                  Sides<128, 128>, Sides<128, 256>>());
  }
  return with_narrow_weights(problem, []<typename Strip>(Strip /*format*/) {
    // Scales by group need a second set of sums, which leaves registers for a narrower tile only.
    return variants_of<FromStrips<Strip>, Layered<16, 2>, Sides<128, 16>, Sides<192, 16>,
                       Sides<256, 16>, Sides<128, Strip::kGrouped ? 160 : 256>>();
  });
}

}  // namespace gemmscope::gpu
