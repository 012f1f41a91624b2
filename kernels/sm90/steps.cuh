#pragma once

// What a consumer does with one stage whose operands wgmma reads from shared memory. A step object
// lives for one tile. Where a step waits for its own products, the block's other consumer keeps the
// Tensor Cores busy.

#include <climits>

#include "kernels/common/operands/operand_prep.hpp"
#include "kernels/sm90/work.cuh"

namespace gemmscope::gpu {

/// Lets two consumers use the Tensor Cores one after the other, if `kOn`.
template <bool kOn>
class Turns {
  static constexpr int kFirstBarrier = 8;

 public:
  __device__ explicit Turns(int consumer) : consumer_(consumer) {
    if (consumer == 1) pass();
  }

  __device__ void await() const {
    if (kOn) sync_warps(kFirstBarrier + consumer_, 2 * kWarpgroup);
  }
  __device__ void pass() const {
    if (kOn) arrive(kFirstBarrier + 1 - consumer_, 2 * kWarpgroup);
  }
  /// Takes the last pass, which went to consumer `next`.
  __device__ void end(int next) const {
    if (consumer_ == next) await();
  }

 private:
  int consumer_;
};

/// Two consumers of one tile can fall into step, and then both leave the Tensor Cores idle at the
/// same time. Taking turns within each step prevents that, and pays for its barriers where a turn
/// is long.
template <typename T>
using StepTurns = Turns<T::kConsumers == 2 && T::kB >= T::Step::kTurnsFrom>;

/// One stage, as a consumer sees it.
template <typename T>
struct StageView {
  const T::StageOfA& a;
  const T::StageOfB& b;
  int slice;  ///< Its first.
  int layer;
  int step;
  const StepTurns<T>& turns;
};

/// Which operands lie transposed in the stages.
template <bool kOfA = false, bool kOfB = false>
struct Transposed {
  static constexpr bool kA = kOfA;
  static constexpr bool kB = kOfB;
};

/// The descriptors of a box's four instructions, each of which takes two chunks of every row.
struct BoxWalk {
  /// In plain strips, the right halves of eight rows follow their left halves.
  __device__ explicit BoxWalk(const void* box, bool in_strips = false)
      : first(descriptor_of(box) + (in_strips ? kToSwizzle64 : 0)),
        to_right_half(in_strips ? kWarp : kBoxChunks / 2) {}

  /// Of a transposed box an instruction takes 16 rows.
  template <bool kTransposed>
  [[nodiscard]] __device__ std::uint64_t at(int i) const {
    return moved(first, kTransposed ? i * 16 * kBoxChunks : i / 2 * to_right_half + i % 2 * 2);
  }

  std::uint64_t first;
  unsigned to_right_half;
};

/// Starts the products of one box.
template <typename Lie, typename Format, typename Sums>
__device__ void multiply_box(Format format, Sums& sums, const BoxWalk& a, const BoxWalk& b,
                             bool add) {
#pragma unroll
  for (int i = 0; i < kBoxChunks / 2; ++i) {
    wgmma<Lie::kA, Lie::kB>(format, sums, a.at<Lie::kA>(i), b.at<Lie::kB>(i), add || i > 0);
  }
}

/// A box holds high, low, high and low halves. The small products go first, while the sum that
/// they are truncated to is still small.
template <typename Lie, typename Sums>
__device__ void multiply_box(Split /*format*/, Sums& sums, const BoxWalk& a, const BoxWalk& b,
                             bool add) {
#pragma unroll
  for (int i = 0; i < 4; ++i) wgmma(Fp16{}, sums, a.at<false>(i), b.at<false>(i ^ 1), add || i > 0);
  wgmma(Fp16{}, sums, a.at<false>(0), b.at<false>(0));
  wgmma(Fp16{}, sums, a.at<false>(2), b.at<false>(2));
}

/// Both operands come straight from shared memory, and the sums stay in the Tensor Cores.
template <typename NumberFormat>
struct Direct {
  using Format = NumberFormat;
  template <int kSlices, int kBoxes>
  using Stage = uint4[kBoxes][kSlices * kSliceRows][kBoxChunks];
  static constexpr int kSliceSpace = kSliceRows;
  static constexpr int kFewestBoxes = 1;
  static constexpr bool kPacked = false;   ///< Whether each warp reads some of A itself.
  static constexpr bool kExpands = false;  ///< Whether it expands all of A, from strips.
  static constexpr bool kExperts = Format::kBytes == 1;
  static constexpr bool kTransposes = false;
  static constexpr bool kRowsAddC = false;     ///< Whether RowStore has code to add a matrix.
  static constexpr bool kPlainStrips = false;  ///< Whether W may be packed.
  /// The Tensor Cores then never wait for the next step to be issued.
  static constexpr bool kStaysInFlight = true;
  static constexpr int kTurnsFrom = INT_MAX;  ///< In rows of B.
  static constexpr int kOverhead = 19;        ///< What A costs, as the rows of B that take as long.
  static constexpr OperandPrep kPrep = kPlainOperands;

  template <typename T>
  __device__ void begin(const GemmParams& params, const Work& /*work*/, int /*slice*/) {
    a_in_strips = T::Step::kPlainStrips && params.a.order == Order::strips;
    b_in_strips = T::Step::kPlainStrips && params.b.order == Order::strips;
  }

  template <typename Lie, typename T>
  __device__ void run(T::Sums& sums, const StageView<T>& stage) {
    begin_wgmmas();
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
#pragma unroll
      for (int i = 0; i < T::kOwnSlices; ++i) {
        multiply_box<Lie>(
            Format{}, sums[i],
            BoxWalk(stage.a[box][(stage.slice + i) * kSliceRows], !Lie::kA && a_in_strips),
            BoxWalk(stage.b[box], !Lie::kB && b_in_strips), true);
      }
    }
    commit_wgmmas();
    await_wgmmas<1>();
  }

  bool a_in_strips = false;
  bool b_in_strips = false;
};

/// In 16 bits.
template <typename Format>
struct Usual : Direct<Format> {
  static constexpr bool kPlainStrips = true;
};

/// Only in 16 bits can wgmma read a transposed tile.
template <typename Format>
struct General : Usual<Format> {
  static constexpr bool kExperts = true;
  static constexpr bool kTransposes = true;
  static constexpr bool kRowsAddC = true;
  static constexpr OperandPrep kPrep = kEitherWayOperands;
};

/// A Tensor Core truncates its sums, in FP8 to about 14 bits. So each box starts from zero, and
/// CUDA cores add its result. A wide tile goes in two halves, to leave registers for that.
template <typename Format>
struct Promoted : Direct<Format> {
  static constexpr bool kStaysInFlight = false;
  static constexpr bool kSplit = std::is_same_v<Format, Split>;
  static constexpr int kTurnsFrom = kSplit ? 128 : INT_MAX;
  static constexpr int kOverhead = 22;
  static constexpr OperandPrep kPrep = kSplit ? kSplitOperands<16> : kPlainOperands;

  template <typename Lie, typename T>
  __device__ void run(T::Sums& sums, const StageView<T>& stage) {
    constexpr int kWidth = T::kB > 176 ? T::kB / 2 : T::kB;
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
#pragma unroll
      for (int first = 0; first < T::kB; first += kWidth) {
        float part[kWidth / 2];
        stage.turns.await();
        begin_wgmmas();
        multiply_box<Lie>(Format{}, part, BoxWalk(stage.a[box][stage.slice * kSliceRows]),
                          BoxWalk(stage.b[box][first]), false);
        commit_wgmmas();
        stage.turns.pass();
        await_wgmmas<0>();
        pin(part);
#pragma unroll
        for (int i = 0; i < kWidth / 2; ++i) sums[0][first / 2 + i] += part[i];
        pin(sums[0]);
      }
    }
  }
};

}  // namespace gemmscope::gpu
