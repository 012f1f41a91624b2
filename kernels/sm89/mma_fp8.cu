// The `mma` kernel in FP8.

#include "kernels/sm80/mma.cuh"

namespace gemmscope::gpu::warps {
namespace {

template <typename Format>
std::vector<Variant> variants_in(const Problem& problem) {
  return problem.fast_accum ? mma_variants<Format>() : mma_variants<EachPromoted<Format>>();
}

}  // namespace

std::vector<Variant> fp8_variants(const Problem& problem) {
  if (problem.x.type == Type::e4m3) {
    return variants_in<Fp8<Type::e4m3, Type::e4m3>>(problem);
  }
  // The instruction names the type of each side, so X is always A.
  std::vector<Variant> all = variants_in<Fp8<Type::e5m2, Type::e4m3>>(problem);
  for (Variant& variant : all) variant.first = First::x;
  return all;
}

}  // namespace gemmscope::gpu::warps
