// A GEMM on Hopper's pipeline. Its epilogue hands rows of Y to TMA, so that a consumer is back at
// the Tensor Cores while they are still being written.

#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/staging.cuh"

namespace gemmscope::gpu {
namespace {

struct Destination {
  CUtensorMap y;
  bool by_tma = false;  ///< Or else by plain stores, which suit any type, alignment and A.
};

template <typename Element, int kB>
class StoreTile {
  using Stage = Staging<Element, kB>;

 public:
  using Arguments = Destination;
  using Shared = Stage::Shared;

  __device__ StoreTile(Shared& shared, const Destination& destination, const Team& team)
      : shared_(shared), staging_(shared, team), destination_(destination) {
    if (destination.by_tma && staging_.leads()) prefetch(destination.y);
  }

  __device__ void begin(const Job& job, int a_row) { staging_.begin(job.output, a_row); }

  __device__ void finish(const float (&sums)[kB / 2], const Job& job, int a_row, int b_row) {
    if (!destination_.by_tma) {
      store_plainly(sums, job, a_row, b_row);
      return;
    }
#pragma unroll
    for (int row = 0; row < kB; row += Stage::kBandRows) {
      if (b_row + row >= job.output.m) break;
      const auto& band = staging_.write(sums, row, job.output);
      publish_to_copy_engine();
      drain();
      staging_.meet_team();
      if (staging_.leads()) store_box(destination_.y, b_row + row, a_row, band);
    }
  }

  __device__ void drain() const {
    if (staging_.leads()) await_stored_boxes();
  }

 private:
  // A detour through shared memory lets a short loop do the work, along the rows of Y.
  __device__ void store_plainly(const float (&sums)[kB / 2], const Job& job, int a_row, int b_row) {
    constexpr int kRows = Stage::kBandRows;
    auto& band = reinterpret_cast<float (&)[kRows][kTeamRows]>(shared_);
    const auto cell = [&](int a, int b) -> float& { return band[b][a ^ (b % 8 * 4)]; };
#pragma unroll
    for (int first = 0; first < kB; first += kRows) {
#pragma unroll
      for (int i = 0; i < kRows / 2; ++i) {
        cell(staging_.warp() * 16 + row_of_sum(i), column_of_sum(i)) = sums[first / 2 + i];
      }
      staging_.meet_team();
#pragma unroll 2
      for (int i = thread_index() % kWarpgroup; i < kRows * kTeamRows; i += kWarpgroup) {
        const int a = job.w_first ? i % kTeamRows : i / kRows;
        const int b = job.w_first ? i / kTeamRows : i % kRows;
        store<Element>(job, a_row + a, b_row + first + b, cell(a, b));
      }
      staging_.meet_team();
    }
  }

  Shared& shared_;
  Stage staging_;
  const Destination& destination_;
};

void run(const Prepared& prepared, const Job& job, Stream stream) {
  const Tiling& tiling = prepared.choice().variant.tiling;
  const Output& output = job.output;
  Destination destination{};
  destination.by_tma = job.w_first && !output.fp32 && output.n % kPerChunk<__half> == 0;
  if (destination.by_tma) {
    destination.y = tensor_map(output.y, output.m, output.n, band_rows(tiling.b_rows));
  }
  prepared.run(stream, feed_for(job, tiling), job, destination);
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  return with_narrow_element(problem.precision->operand, [&]<typename Element>(Element /*type*/) {
    std::vector<Variant> variants = hopper_variants<
        Element, StoreTile, HopperTile<64, 16>, HopperTile<64, 32>, HopperTile<64, 48>,
        HopperTile<64, 64>, HopperTile<64, 80>, HopperTile<64, 96>, HopperTile<64, 128>,
        HopperTile<64, 176>, HopperTile<128, 64>, HopperTile<128, 80>, HopperTile<128, 96>,
        HopperTile<128, 112>, HopperTile<128, 128>, HopperTile<128, 144>, HopperTile<128, 160>,
        HopperTile<128, 176>, HopperTile<128, 192>, HopperTile<128, 208>, HopperTile<128, 224>,
        HopperTile<128, 240>, HopperTile<128, 256>, HopperTile<192, 96>, HopperTile<192, 160>,
        HopperTile<192, 176>, HopperTile<192, 192>>();
    // For a narrow output, all of W fits the instruction's short side and X streams through.
    for (Variant narrow : std::vector(variants)) {
      narrow.first = First::x;
      if (narrow.tiling.b_rows <= 32 && narrow.tiling.cluster.size() == 1 && problem.n <= 32)
        variants.push_back(narrow);
    }
    return configs_for(problem, device, variants, run);
  });
}

Kernel describe() {
  return {.name = "wgmma",
          .summary = "Tensor Cores on 9.0: TMA, producer and consumers, clusters, stream-K",
          .rank = 50,
          .precisions = {"fp16", "bf16"},
          .supports = [](const Problem&, const DeviceInfo& gpu) { return needs_hopper(gpu); },
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
