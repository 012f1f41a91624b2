// The `wgmma` kernel: a GEMM on Hopper's pipeline, and its tiles in 16 bits.

#include "kernels/sm90/store_tile.cuh"

namespace gemmscope::gpu {
namespace {

void run(const Prepared& prepared, const GemmParams& params, Stream stream) {
  const Variant& variant = prepared.choice().variant;
  const EpilogueParams& output = params.output;
  Destination destination{};
  destination.by_tma = params.w_first && !output.wide && output.n % kPerChunk<__half> == 0 &&
                       !output.row_scales && variant.unit != Unit::tensor_int8;
  if (destination.by_tma) {
    destination.y = tensor_map({output.y, output.m, output.n / kPerChunk<__half>},
                               store_rows(variant.tiling.b_rows));
  }
  prepared.run(stream, tma_params_for(params, prepared.choice()), params, destination);
}

template <typename Format>
std::vector<Variant> variants_in_16_bits(Format /*format*/) {
  return hopper_variants<Direct<Format>, StoreTile, Sides<64, 16>, Sides<64, 32>, Sides<64, 48>,
                         Sides<64, 64>, Sides<64, 80>, Sides<64, 96>, Sides<64, 128>,
                         Sides<64, 176>, Sides<128, 64>, Sides<128, 80>, Sides<128, 96>,
                         Sides<128, 112>, Sides<128, 128>, Sides<128, 144>, Sides<128, 160>,
                         Sides<128, 176>, Sides<128, 192>, Sides<128, 208>, Sides<128, 224>,
                         Sides<128, 240>, Sides<128, 256>, Sides<192, 96>, Sides<192, 112>,
                         Sides<192, 144>, Sides<192, 160>, Sides<192, 176>, Sides<192, 192>>();
}

std::vector<Variant> variants_for(const Problem& problem) {
  const Precision& precision = *problem.precision;
  if (precision.scales_x()) return variants_in_8_bits(problem);
  if (is_packed(precision)) return packed_variants(problem);
  if (size_of(precision.operand) == 4) return variants_in_32_bits(problem);
  return precision.operand == Type::f16 ? variants_in_16_bits(Fp16{}) : variants_in_16_bits(Bf16{});
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  std::vector<Variant> variants = variants_for(problem);
  // Two of the narrowest tiles side by side take a fifth longer than one of twice the width.
  if (problem.m > 16 && problem.n > kMostNarrowRows) {
    std::erase_if(variants, [](const Variant& variant) { return variant.tiling.b_rows == 16; });
  }
  // For a narrow output, all of W fits the instruction's short side and X streams through.
  const Precision& precision = *problem.precision;
  if (problem.n <= kMostNarrowRows && precision.operand == precision.weight &&
      !is_packed(precision)) {
    for (Variant narrow : std::vector(variants)) {
      narrow.first = First::x;
      if (narrow.tiling.b_rows <= kMostNarrowRows && narrow.tiling.cluster.size() == 1) {
        variants.push_back(narrow);
      }
    }
  }
  return configs_for(problem, device, variants, run);
}

Refusal supports(const Problem& problem, const DeviceInfo& gpu) {
  if (Refusal refusal = needs_rows_along_k(problem)) return refusal;
  if (Refusal refusal = needs_hopper(gpu)) return refusal;
  return refusal_in_8_bits(problem);
}

Kernel describe() {
  return {.name = "wgmma",
          .summary = "Tensor Cores on 9.0: TMA, producer and consumers, clusters, stream-K",
          .rank = 50,
          .precisions = {"fp32-split", "tf32", "fp16", "bf16", "bf16-lossless", "fp8", "fp8-e5m2",
                         "int8", "w8a16", "w4a16", "bf16-sparse"},
          .supports = supports,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
