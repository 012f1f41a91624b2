// The `mma` kernel: its tiles in each format.

#include <stdexcept>

#include "kernels/common/gate.hpp"
#include "kernels/common/operands/strips.cuh"
#include "kernels/sm80/mma.cuh"

namespace gemmscope::gpu::warps {
namespace {

/// With more tiles. The large ones have rows of 64 bytes, so that enough stages fit.
template <typename Format>
std::vector<Variant> narrow_variants() {
  std::vector<Variant> all = mma_variants<Format>();
  all.push_back(mma_variant<Format, Box<256, 192, 64>, Box<64, 96, 64>, 3>(0.58));
  all.push_back(mma_variant<Format, Box<128, 256, 64>, Box<64, 64, 64>, 4>(0.54));
  all.push_back(mma_variant<Format, Box<64, 128, 128>, Box<32, 64, 128>, 4>(0.4));
  return all;
}

std::vector<Variant> split_variants() {
  std::vector<Variant> all = mma_variants<EachPromoted<Split>>();
  for (Variant& variant : all) variant.prep = kSplitOperands<8>;
  return all;
}

std::vector<Variant> variants_for(const Problem& problem) {
  if (problem.precision->sparse() || has_narrow_weights(*problem.precision))
    return packed_variants(problem);
  switch (problem.precision->unit) {
    case Unit::tensor_fp16:
      return narrow_variants<Fp16>();
    case Unit::tensor_acc16:
      return mma_variants<Fp16Acc16>();
    case Unit::tensor_bf16:
      return narrow_variants<Bf16>();
    case Unit::tensor_tf32:
      return mma_variants<RoundedTf32>();
    case Unit::tensor_int8:
      return mma_variants<Int8>();
    case Unit::tensor_split:
      return split_variants();
    case Unit::tensor_fp8:
      return fp8_variants(problem);
    default:
      throw std::logic_error("mma lists a precision that it has no tiles for");
  }
}

Refusal supports(const Problem& problem, const DeviceInfo& gpu) {
  if (Refusal refusal = refusal_without_experts(problem)) return refusal;
  if (gpu.capability < 80) return "cp.async and mma.sync's m16n8k16 need compute capability 8.0";
  if (gpu.capability < 89 && problem.precision->unit == Unit::tensor_fp8) {
    return "mma.sync in FP8 needs compute capability 8.9";
  }
  if (problem.prepacked && problem.precision->scales_x()) return "it reads no packed 8-bit W";
  return {};
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  std::vector<Variant> variants = variants_for(problem);
  if (problem.precision->lossless || (problem.prepacked && size_of(problem.w.type) == 2)) {
    for (Variant& variant : variants) variant.prep = kExpandedOperands;
  }
  return configs_for(problem, device, variants);
}

Kernel describe() {
  return {.name = "mma",
          .summary = "Tensor Cores from 8.0 on: mma.sync, ldmatrix and a cp.async pipeline",
          .rank = 40,
          .precisions = {"fp32-split", "tf32", "fp16", "fp16-acc16", "bf16", "bf16-lossless", "fp8",
                         "fp8-e5m2", "int8", "w8a16", "w4a16", "mxfp4", "bf16-sparse"},
          .supports = supports,
          .configs = std::bind_front(with_separate_gate, configs)};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu::warps
