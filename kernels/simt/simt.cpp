#include "kernels/simt/simt.hpp"

namespace gemmscope::gpu {
namespace {

std::vector<Config> configs(const Problem& problem, Device& device) {
  std::vector<Variant> variants = square_variants(problem.x.type);
  for (const Variant& variant : skinny_variants(problem.x.type)) {
    variants.push_back(variant);
  }
  return configs_for(problem, device, variants);
}

Refusal supports(const Problem& problem, const DeviceInfo& /*gpu*/) {
  const Refusal refusal = needs_plain(problem);
  return refusal ? refusal : refusal_in_8_bits(problem);
}

Kernel describe() {
  return {.name = "simt",
          .summary = "CUDA cores: register tiles, double buffering, stream-K, skinny paths",
          .rank = 30,
          .precisions = {"fp32", "fp16", "bf16", "int8"},
          .supports = supports,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
