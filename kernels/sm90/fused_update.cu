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

/// In a block of four warpgroups, no one instruction may take 128 registers.
template <typename Format>
struct InHalves : Direct<Format> {
  template <typename T, typename Sums>
  __device__ static void run(Sums& sums, const T::StageOfA& a, const T::StageOfB& b,
                             const Turns<T>& turns) {
    begin_wgmmas();
#pragma unroll
    for (int first = 0; first < T::kB; first += T::kB / 2) {
      multiply_box(Format{}, reinterpret_cast<float (&)[T::kB / 4]>(sums[first / 2]),
                   descriptor_of(a[0][turns.team() * kTeamRows]), descriptor_of(b[0][first]), true);
    }
    commit_wgmmas();
    await_wgmmas<1>();
  }
};

template <typename Format, int kWidth, int kDepth, int kFlight>
struct UpdateTile : HopperTile<std::conditional_t<kWidth == 256, InHalves<Format>, Direct<Format>>,
                               2 * kTeamRows, kWidth> {
  static constexpr int kStages = kDepth;
  static constexpr int kThreads = 4 * kWarpgroup;
  /// The quads that each of the optimizer's threads loads before it uses the first.
  static constexpr int kInFlight = kFlight;
};

/// Named barriers, each of which one team shares with the optimizer.
constexpr int kFilled = 4;
constexpr int kDrained = 6;

/// The consumers' epilogue.
template <int kB>
class HandOver {
 public:
  using Arguments = FusedUpdate;
  /// Pairs of bf16. The gap puts the eight rows that a warp writes at once in different banks.
  using Shared = unsigned[kTeamRows][kB / 2 + 4];

  __device__ HandOver(Shared& shared, const FusedUpdate& /*update*/, const Team& /*team*/)
      : shared_(shared) {}

  __device__ void begin(const Job& /*job*/, int /*a_row*/) const {}

  __device__ void finish(const float (&sums)[kB / 2], const Job& /*job*/, int /*a_row*/,
                         int /*b_row*/) {
    const int team = thread_index() / kWarpgroup;
    const int first_row = thread_index() % kWarpgroup / kWarp * 16;
    meet(kDrained + team, 2 * kWarpgroup);
#pragma unroll
    for (int i = 0; i < kB / 2; i += 2) {
      shared_[first_row + row_of_sum(i)][column_of_sum(i) / 2] =
          pack<__nv_bfloat16>(sums[i], sums[i + 1]);
    }
    arrive(kFilled + team, 2 * kWarpgroup);
  }

  /// Takes the optimizer's last arrival.
  __device__ void drain() const { meet(kDrained + thread_index() / kWarpgroup, 2 * kWarpgroup); }

 private:
  Shared& shared_;
};

/// Updates the weights from (`row`, `column`) on with one team's sums.
template <typename T>
__device__ void update_band(const typename HandOver<T::kB>::Shared& sums, const FusedUpdate& update,
                            int row, int column, const AdamRule& rule) {
  constexpr int kAcross = T::kB / 4;
  static_assert(kTeamRows * kAcross % (T::kInFlight * kWarpgroup) == 0);
  const int rows = min(static_cast<int>(update.hidden) - row, kTeamRows);
  const int across = (static_cast<int>(update.features) - column) / 4;
  const std::int64_t corner = row * update.features + column;
#pragma unroll 1
  for (int first = thread_index() % kWarpgroup; first < kTeamRows * kAcross;
       first += T::kInFlight * kWarpgroup) {
    Quad quads[T::kInFlight];
    const auto each = [&](const auto& visit) {
#pragma unroll
      for (int i = 0; i < T::kInFlight; ++i) {
        const int down = (first + i * kWarpgroup) / unsigned{kAcross};
        const int along = (first + i * kWarpgroup) % unsigned{kAcross};
        if (down < rows && along < across) {
          visit(quads[i], corner + down * update.features + 4 * along, sums[down] + 2 * along);
        }
      }
    };
    each([&](Quad& quad, std::int64_t at, const unsigned* /*pairs*/) { quad.load(update.w1, at); });
    each([&](Quad& quad, std::int64_t at, const unsigned* pairs) {
      const uint2 words = *reinterpret_cast<const uint2*>(pairs);
      const auto sum = [&](int i) { return widen<__nv_bfloat16>({words.x, words.y, 0, 0}, i); };
      quad.update<typename T::Format::Narrow>(update.w1, at, {sum(0), sum(1), sum(2), sum(3)},
                                              rule);
    });
  }
}

template <typename T, typename Shared>
__device__ void optimize(const Shared& shared, const Job& job, const Seat& seat,
                         const FusedUpdate& update) {
  const AdamRule rule(update.adam, *update.state);
  const bool skips = update.state->overflow != 0;
  for (int team = 0; team < T::kTeams; ++team) arrive(kDrained + team, 2 * kWarpgroup);
  for (int tile = seat.worker; tile < job.schedule.whole_tiles; tile += job.schedule.workers) {
    const Place place = seat.place(job.schedule.place(tile));
#pragma unroll 1
    for (int team = 0; team < T::kTeams; ++team) {
      const int row = place.a * T::kA + team * kTeamRows;
      if (row >= job.a.rows || place.b * T::kB >= job.b.rows) break;
      meet(kFilled + team, 2 * kWarpgroup);
      if (!skips) update_band<T>(shared.epilogue[team], update, row, place.b * T::kB, rule);
      arrive(kDrained + team, 2 * kWarpgroup);
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(T::kThreads, 1)
    update_kernel(const __grid_constant__ Feed feed, const __grid_constant__ Job job,
                  const __grid_constant__ FusedUpdate update) {
  auto& shared = shared_memory<HopperShared<T, HandOver<T::kB>>>();
  const Seat seat(feed.cluster);
  const int warp = uniform_warp();
  set_up<T>(shared, feed, job, seat, warp);

  // Every thread starts with 128 registers.
  if (warp / 4 < T::kTeams) {
    grow_registers<168>();
    consume<T, HandOver<T::kB>>(shared, job, seat, warp / 4, update);
  } else if (warp / 4 == T::kTeams) {
    shrink_registers<24>();
    produce_both<T>(shared, feed, job, seat, warp);
  } else {
    grow_registers<152>();
    optimize<T>(shared, job, seat, update);
  }
}

template <typename T>
Variant variant_of(const Cluster& pair) {
  return {.entry = {.function = reinterpret_cast<const void*>(update_kernel<T>),
                    .threads = T::kThreads,
                    .shared_bytes = sizeof(HopperShared<T, HandOver<T::kB>>),
                    .starts_early = false},
          .tiling = {.a_rows = T::kA,
                     .b_rows = T::kB,
                     .depth = kBoxBytes / T::Format::kBytes,
                     .stages = T::kStages,
                     .cluster = pair},
          .unit = T::Format::kUnit};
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
  const auto knob = [](const char* name, int usual) {
    const char* value = getenv(name);
    return value ? atoi(value) : usual;
  };
  Cluster pair{knob("PA", 2), knob("PB", 1)};
  if (update.hidden <= 128 || update.features <= 256) pair = {};
  const Variant variant =
      with_narrow_format(update.w1.copy_type, [&]<typename Format>(Format /*format*/) {
        if constexpr (std::is_same_v<Format, Bf16>) {
          switch (knob("TILE", 0)) {
            case 1:
              return variant_of<UpdateTile<Format, 160, 5, 5>>(pair);
            case 2:
              return variant_of<UpdateTile<Format, 128, 6, 8>>(pair);
            case 3:
              return variant_of<UpdateTile<Format, 160, 5, 10>>(pair);
            case 4:
              return variant_of<UpdateTile<Format, 192, 4, 4>>(pair);
          }
        }
        return variant_of<UpdateTile<Format, 256, 3, 8>>(pair);
      });
  // A tile that workers shared would have no one place for its sums.
  const std::vector<Choice> choices = choices_for(problem, device.info(), {&variant, 1});
  Choice choice =
      *std::ranges::find(choices, 0, [](const Choice& one) { return one.plan.schedule.span; });
  choice.plan.schedule.group =
      std::min(knob("GROUP", choice.plan.schedule.group), choice.plan.schedule.tiles_a);
  const Operands operands{.x = update.hidden_gradient, .w = update.x_transposed};
  return {choice.label,
          [=, prepared = Prepared(problem, choice, {&operands, 1}, device)](Stream stream) {
            const Job job = prepared.job(operands, stream);
            prepared.run(stream, feed_for(job, variant), job, update);
          }};
}

}  // namespace gemmscope::gpu
