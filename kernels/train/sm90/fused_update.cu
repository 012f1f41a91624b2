// The weight gradient with Adam as its epilogue, so that the gradient never reaches DRAM.
//
// Adam moves 26 bytes for each weight, which takes about as long as the tile's products do at a
// batch of 4096. If the consumers did it, the Tensor Cores and the DRAM would take turns. So they
// only leave their sums in shared memory, in bf16, and go on to the next tile. A fourth warpgroup,
// the optimizer, streams the weights and moments past those sums. Whichever is slower sets the
// pace.
//
// A is the hidden layer's gradient and B is X, both transposed, so a tile's rows are rows of W1.

#include "kernels/common/warp_mma.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/train/adam.cuh"
#include "kernels/train/prepare.hpp"

namespace gemmscope::gpu {
namespace {

/// The products must ride out the optimizer's bursts of traffic, so stages count for more than
/// width.
constexpr int kWidth = 128;
/// The quads that each of the optimizer's threads loads before it uses the first.
constexpr int kInFlight = 8;

template <typename Format>
struct UpdateTile : HopperTile<Direct<Format>, 2 * kTeamRows, kWidth> {
  static constexpr int kStages = 6;
  static constexpr int kThreads = 4 * kWarpgroup;
};

/// One team's sums on their way to the optimizer.
struct Band {
  unsigned pairs[kTeamRows][kWidth / 2];  ///< Of bf16.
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
  using Arguments = FusedUpdate;
  using Shared = Band;

  __device__ HandOver(Band& band, const FusedUpdate& /*update*/, const Team& /*team*/)
      : band_(band) {}

  __device__ void begin(const Job& /*job*/, int /*a_row*/) const {}

  __device__ void finish(const float (&sums)[kWidth / 2], const Job& /*job*/, int /*a_row*/,
                         int /*b_row*/) {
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

  __device__ void drain() const {}

 private:
  Band& band_;
  unsigned parity_ = 0;
};

/// Updates the weights from (`row`, `column`) on with one team's sums.
template <typename Narrow>
__device__ void update_band(Band& band, const FusedUpdate& update, int row, int column,
                            const AdamRule& rule) {
  constexpr int kAcross = kWidth / 4;
  constexpr int kDown = kWarpgroup / kAcross;
  const int rows = min(static_cast<int>(update.hidden) - row, kTeamRows);
  const int along = thread_index() % kAcross * 4;
  if (column + along >= update.features) return;
  const std::int64_t corner = row * update.features + column + along;
#pragma unroll 1
  for (int first = thread_index() % kWarpgroup / kAcross; first < rows;
       first += kInFlight * kDown) {
    Quad quads[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int down = first + i * kDown;
      if (down < rows) quads[i].load(update.w1, corner + down * update.features);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int down = first + i * kDown;
      if (down >= rows) break;
      const uint2 words = reinterpret_cast<const uint2&>(band.pair_at(down, along));
      const auto sum = [&](int at) { return widen<__nv_bfloat16>({words.x, words.y, 0, 0}, at); };
      quads[i].update<Narrow>(update.w1, corner + down * update.features,
                              {sum(0), sum(1), sum(2), sum(3)}, rule);
    }
  }
}

template <typename T>
__device__ void optimize(Band (&bands)[T::kTeams], const Job& job, const Seat& seat,
                         const FusedUpdate& update) {
  const AdamRule rule(update.adam, *update.state);
  const bool skips = update.state->overflow != 0;
  unsigned parities = 0;  // A bit for each team.
  for (int tile = seat.worker; tile < job.schedule.whole_tiles; tile += job.schedule.workers) {
    const Place place = seat.place(job.schedule.place(tile));
#pragma unroll 1
    for (int team = 0; team < T::kTeams; ++team) {
      const int row = place.a * T::kA + team * kTeamRows;
      if (row >= job.a.rows || place.b * kWidth >= job.b.rows) break;
      bands[team].filled.await((parities >> team) & 1U);
      parities ^= 1U << team;
      if (!skips) {
        update_band<typename T::Format::Narrow>(bands[team], update, row, place.b * kWidth, rule);
      }
      bands[team].drained.arrive();
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(T::kThreads, 1)
    update_kernel(const __grid_constant__ Feed feed, const __grid_constant__ Job job,
                  const __grid_constant__ FusedUpdate update) {
  auto& shared = shared_memory<HopperShared<T, HandOver>>();
  const Seat seat(feed.cluster);
  const int warp = uniform_warp();
  if (thread_index() < T::kTeams) {
    shared.epilogue[thread_index()].filled.init(kWarpgroup);
    shared.epilogue[thread_index()].drained.init(kWarpgroup);
  }
  set_up<T>(shared, feed, job, seat, warp);

  // Every thread starts with 128 registers.
  if (warp / 4 < T::kTeams) {
    consume<T, HandOver>(shared, job, seat, warp / 4, update);
  } else if (warp / 4 == T::kTeams) {
    shrink_registers<40>();
    produce_both<T>(shared, feed, job, seat, warp);
  } else {
    grow_registers<168>();
    optimize<T>(shared.epilogue, job, seat, update);
  }
}

template <typename Format>
Variant variant_of(const Cluster& pair) {
  using T = UpdateTile<Format>;
  return {.entry = {.function = reinterpret_cast<const void*>(update_kernel<T>),
                    .threads = T::kThreads,
                    .shared_bytes = sizeof(HopperShared<T, HandOver>),
                    .starts_early = false},
          .tiling = {.a_rows = T::kA,
                     .b_rows = T::kB,
                     .depth = kBoxBytes / Format::kBytes,
                     .stages = T::kStages,
                     .cluster = pair},
          .unit = Format::kUnit};
}

}  // namespace

Refusal refuses_fused_update(const FusedUpdate& update, const DeviceInfo& gpu) {
  if (size_of(update.w1.copy_type) != 2) return "it has only fp16 and bf16";
  if (update.features % 4 != 0) return "it needs a multiple of 4 features";
  return needs_hopper(gpu);
}

LabelledWork prepare_fused_update(const FusedUpdate& update, Device& device) {
  const Problem problem{
      .m = update.hidden,
      .n = update.features,
      .k = update.padded,
      .precision = &precision_named(update.w1.copy_type == Type::f16 ? "fp16" : "bf16"),
      .live = true};
  const bool paired = update.hidden > 2 * kTeamRows && update.features > 2 * kWidth;
  const Variant variant = with_narrow_format(
      update.w1.copy_type,
      [&]<typename Format>(Format /*format*/) { return variant_of<Format>({paired ? 2 : 1, 1}); });
  // A tile that workers shared would have no one place for its sums.
  const std::vector<Choice> choices = choices_for(problem, device.info(), {&variant, 1});
  const Choice& choice =
      *std::ranges::find(choices, 0, [](const Choice& one) { return one.plan.schedule.span; });
  const Operands operands{.x = update.hidden_gradient, .w = update.x_transposed};
  return {choice.label,
          [=, prepared = Prepared(problem, choice, {&operands, 1}, device)](Stream stream) {
            const Job job = prepared.job(operands, stream);
            prepared.run(stream, feed_for(job, prepared.choice()), job, update);
          }};
}

}  // namespace gemmscope::gpu
