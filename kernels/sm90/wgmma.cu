// The `wgmma` kernel: which of Hopper's compiled tiles suit a problem, and which way round.

#include "kernels/common/gate.hpp"
#include "kernels/sm90/variants.cuh"

namespace gemmscope::gpu {
namespace {

Destination destination_of(const GemmParams& params, const Variant& variant) {
  if (variant.tiling.store != StoreRoute::tma) return {.route = variant.tiling.store};
  constexpr int kCount = kPerChunk<__half>;
  const EpilogueParams& y = params.output;
  const TensorAxis rows{y.m, y.pitch / kCount, variant.store_rows};
  return {
      tensor_map(y.y, y.n / kCount, {{rows, {}, {params.schedule.matrices, y.stride / kCount}}}),
      StoreRoute::tma};
}

Launch launch_of(const Prepared& prepared, Device& device) {
  return [prepared, tma = TmaPlan(prepared.choice(), device)](const Operands& operands,
                                                              Stream stream) {
    const GemmParams params = prepared.params(operands, stream);
    const Variant& variant = prepared.choice().variant;
    if (variant.tiling.store == StoreRoute::rows) {
      prepared.run(stream, tma.for_call(params), params, std::byte{});
    } else {
      prepared.run(stream, tma.for_call(params), params, destination_of(params, variant));
    }
  };
}

bool is_in_16_bits(const Problem& problem) {
  return size_of(problem.x.type) == 2 && !problem.precision->needs_packing();
}

bool is_block_scaled(const Problem& problem) {
  return problem.precision->scales_x() && problem.precision->microscaled;
}

bool has_ragged_rows(const Problem& problem) { return ragged_side(problem) == Ragged::m; }

bool can_store_rows(const Problem& problem) {
  if (size_of(problem.y.type) != 2) return false;
  if (!problem.epilogue.add) return is_in_16_bits(problem) || is_block_scaled(problem);
  return is_in_16_bits(problem) && !problem.epilogue.gated &&
         lies_in_chunks(problem.gemm().y_storage(), problem.y);
}

/// A tile then takes half of its rows from each half of W, and needs one scale for each.
bool fuses_gate(const Problem& problem) {
  return can_store_rows(problem) && !problem.w.transposed && !problem.prepacked &&
         (!is_block_scaled(problem) || problem.n / 2 % kGroupColumns == 0);
}

bool can_store_by_tma(const Problem& problem) {
  return size_of(problem.y.type) == 2 && lies_in_chunks(problem.gemm().y_storage(), problem.y) &&
         is_usual(problem.epilogue) && !has_ragged_rows(problem) && !problem.has_row_scales() &&
         problem.x.type != Type::i8;
}

bool reads_transposed(const Variant& variant) {
  return variant.prep.prepare == kEitherWayOperands.prepare;
}

std::vector<Variant> compiled_for(const Problem& problem) {
  const Precision& precision = *problem.precision;
  if (is_block_scaled(problem)) return block_scaled_variants();
  if (precision.scales_x()) return variants_in_8_bits(problem);
  if (size_of(precision.operand) == 4) return variants_in_32_bits(problem);
  if (precision.needs_packing()) return packed_variants(problem);
  std::vector<Variant> variants =
      precision.operand == Type::f16 ? fp16_variants() : bf16_variants();
  // The general tiles take any problem. Where the usual ones can, they only add the plain route.
  const bool usual = problem.experts == 1 && !problem.epilogue.add && !problem.x.transposed &&
                     !problem.w.transposed;
  std::erase_if(variants, [&](const Variant& variant) {
    return usual ? reads_transposed(variant) && variant.tiling.store != StoreRoute::plain
                 : !reads_transposed(variant);
  });
  for (Variant& variant : variants) {
    if (problem.prepacked) variant.prep = kStripOperands;
    // A box cannot start in the middle of a chunk, where an expert's first row of X may lie.
    if (has_ragged_rows(problem) && problem.x.transposed && !problem.prepacked)
      variant.prep = kPlainOperands;
    variant.tiling.transposes =
        reads_transposed(variant) && (problem.x.transposed || problem.w.transposed);
  }
  return variants;
}

bool suits(const Variant& variant, const Problem& problem) {
  const Tiling& tiling = variant.tiling;
  const Operand& b = variant.first == First::x ? problem.w : problem.x;
  if (b.transposed && reads_transposed(variant) && tiling.b_rows % kSquareSide != 0) return false;
  if (tiling.store == StoreRoute::rows) return can_store_rows(problem);
  if (problem.epilogue.gated || (tiling.store == StoreRoute::tma && !can_store_by_tma(problem)))
    return false;
  // Two of the narrowest tiles side by side take a fifth longer than one of twice the width.
  return variant.first == First::x || tiling.b_rows > 16 || problem.m <= 16 * problem.experts ||
         problem.n <= kMostNarrowRows;
}

/// For a narrow output, all of W fits the instruction's short side and X streams through.
bool can_take_x_first(const Tiling& tiling, const Problem& problem) {
  return tiling.store == StoreRoute::plain && !can_store_rows(problem) &&
         !is_block_scaled(problem) &&
         std::max<std::int64_t>(problem.n, tiling.b_rows) <= kMostNarrowRows &&
         problem.x.type == problem.w.type && tiling.a_width == 1 && tiling.cluster.size() == 1;
}

std::vector<Config> plain_configs(const Problem& problem, Device& device) {
  const std::vector<Variant> compiled = compiled_for(problem);
  const bool by_tma =
      can_store_by_tma(problem) && std::ranges::any_of(compiled, [](const Variant& variant) {
        return variant.tiling.store == StoreRoute::tma;
      });
  std::vector<Variant> variants;
  for (Variant variant : compiled) {
    const bool needless = by_tma && variant.tiling.store == StoreRoute::plain;
    if (!needless && suits(variant, problem)) variants.push_back(variant);
    variant.first = First::x;
    if (can_take_x_first(variant.tiling, problem) && suits(variant, problem))
      variants.push_back(variant);
  }
  return configs_for(problem, device, variants, launch_of);
}

/// Weights that would not shrink are in plain strips, which take a kernel of bf16's.
std::vector<Config> lossless_configs(const Problem& problem, Device& device) {
  Problem unshrunk = problem;
  unshrunk.precision = &precision_named("bf16");
  unshrunk.prepacked = true;
  const Config fallback = plain_configs(unshrunk, device).front();
  std::vector<Config> all = plain_configs(problem, device);
  for (Config& config : all) {
    config.prepare = [first = std::move(config.prepare), second = fallback.prepare]() -> Launch {
      return [shrunk = first(), plain = second()](const Operands& operands, Stream stream) {
        (strips_in(operands).bases != nullptr ? shrunk : plain)(operands, stream);
      };
    };
  }
  return all;
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  if (fuses_gate(problem)) return plain_configs(problem, device);
  return with_separate_gate(problem.precision->lossless ? lossless_configs : plain_configs, problem,
                            device);
}

Refusal supports(const Problem& problem, const DeviceInfo& gpu) {
  if (Refusal refusal = needs_hopper(gpu)) return refusal;
  if (problem.prepacked && problem.precision->scales_x()) return "it reads no packed 8-bit W";
  if (problem.experts > 1 && size_of(problem.x.type) == 4) return "it takes no experts in 32 bits";
  if (ragged_side(problem) == Ragged::k && !is_in_16_bits(problem)) {
    return "experts share K only in fp16 and bf16";
  }
  return refusal_of_ours(problem);
}

Kernel describe() {
  return {.name = "wgmma",
          .summary = "Tensor Cores on 9.0: TMA, producer and consumers, clusters, stream-K",
          .rank = 50,
          .precisions = {"fp32-split", "tf32", "fp16", "bf16", "bf16-lossless", "fp8", "fp8-e5m2",
                         "fp8-block", "int8", "w8a16", "w4a16", "mxfp4", "bf16-sparse"},
          .supports = supports,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
