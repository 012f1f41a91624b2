// The weight gradient with Adam as its epilogue, so that the gradient never reaches DRAM.
//
// Adam moves 26 bytes for each weight, which takes about as long as the tile's products do at a
// batch of 4096. If the consumers did it, the Tensor Cores and the DRAM would take turns. So they
// only leave their sums in shared memory, in bf16, and go on to the next tile. A fourth warpgroup,
// the optimizer, streams the weights and moments past those sums. Whichever is slower sets the
// pace.
//
// A is the gradient of a layer's output and B is its input, so a tile's rows are rows of W. In 16
// bits both lie as the other GEMMs of a step have them, with a row for each image.

#include "kernels/common/warp_mma.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/train/adam.cuh"
#include "kernels/train/prepare.hpp"

namespace gemmscope::gpu {
namespace {

/// The products must ride out the optimizer's bursts of traffic, so stages count for more than
/// width.
constexpr int kWidth = 128;
/// The rows of W that the optimizer asks L2 for at a time, while it updates those before them.
constexpr int kPassRows = 32;
/// With a longer batch the products set the pace, and prefetches only get in the way of their
/// loads.
constexpr int kMostPrefetchedBatch = 1024;

template <typename Step>
struct UpdateTile : HopperTile<Step, 2 * kSliceRows, kWidth> {
  static constexpr int kStages = 6;
  static constexpr bool kSharesTiles = false;
  static constexpr int kThreads = 4 * kWarpgroup;
  /// FP8's consumers hold their sums twice, which takes registers from the optimizer.
  static constexpr bool kPromotes = !Step::kStaysInFlight;
  /// The quads that each of the optimizer's threads loads before it uses the first.
  static constexpr int kInFlight = kPromotes ? 4 : 8;
};

/// What the optimizer is told.
struct Update {
  Parameter weights;
  Adam adam;
  const StepState* state = nullptr;
  bool prefetches = false;
};

/// One consumer's sums on their way to the optimizer.
struct Band {
  unsigned pairs[kSliceRows][kWidth / 2];  ///< Of bf16.
  Barrier filled;
  Barrier drained;
  std::byte gap[1024 - 2 * sizeof(Barrier)];  ///< Aligns the stages that follow.

  /// The eight rows that a warp writes at once lie in different banks.
  [[nodiscard]] __device__ unsigned& pair_at(int row, int column) {
    return pairs[row][(column / 2) ^ (row % 8 * 4)];
  }
};

/// The consumers' epilogue.
class HandOver {
 public:
  static constexpr StoredBy kStoredBy = StoredBy::group;
  using Arguments = Update;
  using Shared = Band;

  __device__ HandOver(Band& band, const Update& /*update*/, const ConsumerGroup& /*group*/)
      : band_(band) {}

  __device__ void begin(const GemmParams& /*params*/, const Work& /*work*/) const {}

  __device__ void finish(const float (&sums)[kWidth / 2], const GemmParams& /*params*/,
                         const Work& /*work*/) {
    const int first_row = thread_index() % kWarpgroup / kWarp * 16;
    parity_ ^= 1U;
    band_.drained.await(parity_);
#pragma unroll
    for (int i = 0; i < kWidth / 2; i += 2) {
      band_.pair_at(first_row + row_of_sum(i), column_of_sum(i)) =
          pack<__nv_bfloat16>(sums[i], sums[i + 1]);
    }
    band_.filled.arrive();
  }

  __device__ void end() const {}

 private:
  Band& band_;
  unsigned parity_ = 0;
};

/// A row and a column of W.
struct Corner {
  int row;
  int column;
};

/// The optimizer's loads come in bursts, with its arithmetic between them. This keeps the DRAM busy
/// meanwhile: three warps each ask for one array's part of the next pass, a row to a lane.
__device__ void prefetch_pass(const Parameter& weights, const GemmParams& params,
                              const Corner& from) {
  const int warp = thread_index() % kWarpgroup / kWarp;
  const int row = from.row + lane_index();
  if (warp == 3 || row >= params.a.rows || from.column >= params.b.rows) return;
  const float* moment = warp == 1 ? weights.mean : weights.square;
  const float* first =
      (warp == 0 ? weights.value : moment) + std::int64_t{row} * params.b.rows + from.column;
  const int bytes = min(params.b.rows - from.column, kWidth) * static_cast<int>(sizeof(float));
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
}

/// Updates kPassRows rows from `corner` on, with sums that one consumer has left in `band`.
template <typename T>
__device__ void update_pass(Band& band, const Update& update, const GemmParams& params,
                            const Corner& corner, const AdamRule& rule) {
  constexpr int kAcross = kWidth / 4;
  constexpr int kDown = kWarpgroup / kAcross;
  const Parameter& weights = update.weights;
  const int along = thread_index() % kAcross * 4;
  const int column = corner.column + along;
  if (column >= params.b.rows) return;
  const int end = min(params.a.rows, corner.row + kPassRows);
  const auto place = [&](int row, std::int64_t pitch) { return row * pitch + column; };
#pragma unroll 1
  for (int first = corner.row + thread_index() % kWarpgroup / kAcross; first < end;
       first += T::kInFlight * kDown) {
    Quad quads[T::kInFlight];
#pragma unroll
    for (int i = 0; i < T::kInFlight; ++i) {
      const int row = first + i * kDown;
      if (row < end) quads[i].load(weights, place(row, params.b.rows));
    }
#pragma unroll
    for (int i = 0; i < T::kInFlight; ++i) {
      const int row = first + i * kDown;
      if (row >= end) break;
      const uint2 words =
          reinterpret_cast<const uint2&>(band.pair_at(row & (kSliceRows - 1), along));
      const auto sum = [&](int at) { return widen<__nv_bfloat16>({words.x, words.y, 0, 0}, at); };
      quads[i].template update<typename T::Format::Narrow>(weights, place(row, params.b.rows),
                                                           place(row, weights.copy.pitch),
                                                           {sum(0), sum(1), sum(2), sum(3)}, rule);
    }
  }
}

template <typename T>
__device__ void optimize(Band (&bands)[T::kConsumers], const GemmParams& params,
                         const BlockCoord& block, const Update& update) {
  const Scales& scales = params.output.scales;
  const AdamRule rule(update.adam, *update.state, T::Format::kScaled ? *scales.x * *scales.w : 1);
  const bool skips = update.state->overflow != 0;
  // No tile is shared, and a WorkList would take registers that the quads need.
  const auto corner_of = [&](int tile) -> Corner {
    if (tile >= params.schedule.whole_tiles) return {params.a.rows, 0};
    const Place place = params.schedule.place(tile);
    return {(place.a * block.cluster.a + block.inside.a) * T::kA,
            (place.b * block.cluster.b + block.inside.b) * T::kB};
  };
  unsigned parities = 0;  // A bit for each consumer.
  block.await_partner();
  for (int tile = block.worker; tile < params.schedule.whole_tiles;
       tile += params.schedule.workers) {
    const Corner top = corner_of(tile);
#pragma unroll 1
    for (int down = 0; down < T::kA; down += kPassRows) {
      const int consumer = down / kSliceRows;
      if (top.row + consumer * kSliceRows >= params.a.rows || top.column >= params.b.rows) break;
      const Corner corner{top.row + down, top.column};
      const bool starts_band = down % kSliceRows == 0;
      if (starts_band) {
        bands[consumer].filled.await((parities >> consumer) & 1U);
        parities ^= 1U << consumer;
      }
      if (update.prefetches) {
        prefetch_pass(update.weights, params,
                      down + kPassRows < T::kA ? Corner{corner.row + kPassRows, corner.column}
                                               : corner_of(tile + params.schedule.workers));
      }
      if (!skips) update_pass<T>(bands[consumer], update, params, corner, rule);
      if (!starts_band) bands[consumer].drained.arrive();
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(T::kThreads, 1)
    update_kernel(const __grid_constant__ TmaParams tma, const __grid_constant__ GemmParams params,
                  const __grid_constant__ Update update) {
  using Shared = HopperShared<T, HandOver>;
  auto& shared = shared_memory<Shared>();
  const BlockCoord block(tma);
  const int warp = uniform_warp();
  if (thread_index() < T::kConsumers) {
    shared.epilogue[thread_index()].filled.init(kWarpgroup);
    shared.epilogue[thread_index()].drained.init(kWarpgroup);
  }
  set_up<T>(shared, tma, params, warp);

  // Every thread starts with 128 registers.
  if (warp / 4 < T::kConsumers) {
    if constexpr (T::kPromotes) grow_registers<168>();
    Consumer<T, Shared>(shared, params, block, warp / 4).template run<HandOver>(update);
  } else if (warp / 4 == T::kConsumers) {
    shrink_registers<40>();
    produce_both<T>(shared, tma, params, block, warp);
  } else {
    grow_registers<T::kPromotes ? 136 : 208>();
    await_barriers();
    optimize<T>(shared.epilogue, params, block, update);
  }
}

template <typename Step>
Variant variant_of(const Cluster& pair) {
  using T = UpdateTile<Step>;
  using Format = Step::Format;
  return {.entry = {.function = reinterpret_cast<const void*>(update_kernel<T>),
                    .threads = T::kThreads,
                    .shared_bytes = sizeof(HopperShared<T, HandOver>),
                    .starts_early = false},
          .tiling = {.a_rows = T::kA,
                     .b_rows = T::kB,
                     .depth = kBoxBytes / Format::kBytes,
                     .stages = T::kStages,
                     .cluster = pair},
          .unit = Format::kUnit,
          .prep = Step::kPrep};
}

}  // namespace

Refusal refuses_fused_update(const Problem& gradient, const DeviceInfo& gpu) {
  if (gradient.n % 4 != 0) return "it needs a multiple of 4 inputs to each layer";
  return needs_hopper(gpu);
}

LabelledWork prepare_fused_update(const FusedUpdate& fused, Device& device) {
  const Problem& problem = fused.gradient;
  const Cluster pair{problem.m > 2 * kSliceRows && problem.n > 2 * kWidth ? 2 : 1, 1};
  const Variant variant =
      problem.precision->scales_x()
          ? variant_of<Promoted<Fp8<Type::e5m2, Type::e4m3>>>(pair)
          : with_narrow_format(problem.x.type, [&]<typename Format>(Format /*format*/) {
              return variant_of<General<Format>>(pair);
            });
  // A tile that workers shared would have no one place for its sums.
  const std::vector<Choice> choices = choices_for(problem, device.info(), {&variant, 1});
  const Choice& choice =
      *std::ranges::find(choices, 0, [](const Choice& one) { return one.plan.schedule.span; });
  const Update update{fused.weights, fused.adam, fused.state, problem.k <= kMostPrefetchedBatch};
  return {choice.label,
          [update, operands = fused.operands, prepared = Prepared(problem, choice, device),
           tma = TmaPlan(choice, device)](Stream stream) {
            const GemmParams params = prepared.params(operands, stream);
            prepared.run(stream, tma.for_call(params), params, update);
          }};
}

}  // namespace gemmscope::gpu
