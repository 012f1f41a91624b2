#pragma once

// The step whose weights pass through registers on their way from shared memory to wgmma.

#include "kernels/common/warp_mma.cuh"
#include "kernels/sm90/loaders.cuh"
#include "kernels/sm90/outliers.cuh"
#include "kernels/sm90/steps.cuh"

namespace gemmscope::gpu {

/// Each warp expands its own strip. One step of it is expanded while the one before multiplies.
template <typename Strip>
class FromStrips {
 public:
  using Format = Strip::Math;
  static constexpr bool kPacked = true;
  static constexpr bool kExpands = true;
  static constexpr bool kTransposes = false;
  static constexpr bool kStaysInFlight = false;
  static constexpr int kOverhead = 44;
  static constexpr bool kExperts = !Strip::kHasOutliers;
  static constexpr int kFewestBoxes = Strip::kSpans;
  template <int kSlices, int kBoxes>
  using Stage = StripStep<Strip>[4 * kSlices][kBoxes / kFewestBoxes];
  template <typename T>
  using Loader = StripLoader<T, Strip>;
  static constexpr int kSliceSpace = 4 * sizeof(StripStep<Strip>) / kFewestBoxes / kBoxBytes;
  static constexpr int kTurnsFrom = 128;
  static constexpr OperandPrep kPrep = kStripOperands;

  /// A warp brings the tables of a block's first tile into L1. Once the stages' loads queue up
  /// ahead, each trip for them would take a microsecond.
  template <typename T>
  __device__ static void prefetch_tables(const Strips& w, const BlockStart& start) {
    if constexpr (Strip::kHasOutliers) {
      constexpr int kStrips = T::kA / kStripRows;
      constexpr int kPerSector = 32 / sizeof(Outlier);
      const int strip = min(start.a * kStrips + min(lane_index(), kStrips), w.count);
      unsigned seen =
          __ldg(w.first_outliers + strip) ^ __ldg(w.bases + min(strip, w.count - 1) * kStripRows);
      // A kilobyte for each strip.
#pragma unroll
      for (int round = 0; round < std::min(kStrips, 8) * 128 / (kWarp * kPerSector); ++round) {
        const unsigned at =
            start.outlier_line * kOutliersPerLine + (round * kWarp + lane_index()) * kPerSector;
        if (at < w.outlier_count) seen ^= __ldg(&w.outliers[at].column);
      }
      // A prefetch instruction gains nothing, and the compiler drops loads that are never used.
      if (seen == UINT_MAX) __nanosleep(0);
    }
  }

  template <typename T>
  __device__ void begin(const GemmParams& params, const Work& work, int slice) {
    const int strip = min(work.a.first / kStripRows + 4 * slice + warp(), params.strips.count - 1);
    format_.open(params.strips, strip);
    if constexpr (Strip::kHasOutliers) outliers_.open(params.strips, strip);
  }

  template <typename Lie, typename T>
  __device__ void run(T::Sums& sums, const StageView<T>& stage) {
    constexpr int kSteps = T::kBoxes / Strip::kSpans / T::kLayers;
    const int first = stage.layer * kSteps;
    const std::uint64_t b = descriptor_of(stage.b[first * Strip::kSpans]);
    // A group's sums are kept apart until they have their scale.
    float unscaled[Strip::kGrouped ? kSteps : 1][T::kB / 2];
    unsigned scales[kSteps][2] = {};
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      const StripStep<Strip>& step = stage.a[4 * stage.slice + warp()][first + i];
      if constexpr (Strip::kHasScales) {
        const uint2 words = step.scales[lane_index() / 4];
        scales[i][0] = words.x;
        scales[i][1] = words.y;
        pin(scales[i]);
      }
      unsigned fragments[Strip::kSpans][4][4];
#pragma unroll
      for (int span = 0; span < Strip::kSpans; ++span) {
        format_.enter_span(scales[i][span]);
        expand_span(fragments[span], step.spans[span], stage.step * T::kBoxes + first + i);
      }
      stage.turns.await();
      begin_wgmmas();
#pragma unroll
      for (int j = 0; j < 4 * Strip::kSpans; ++j) {
        wgmma(Format{}, Strip::kGrouped ? unscaled[i] : sums[0], fragments[j / 4][j % 4],
              moved(b, (i * Strip::kSpans + j / 4) * T::kB * kBoxChunks + j % 4 * 2),
              !Strip::kGrouped || j > 0);
      }
      commit_wgmmas();
      stage.turns.pass();
    }
    await_wgmmas<0>();
    if constexpr (Strip::kGrouped) {
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        pin(unscaled[i]);
#pragma unroll
        for (int j = 0; j < T::kB / 2; ++j)
          sums[0][j] += unscaled[i][j] * __uint_as_float(scales[i][j / 2 % 2]);
      }
    }
  }

 private:
  __device__ static int warp() { return thread_index() / kWarp % 4; }

  /// Word t of what ldmatrix gives lane (g, i) is word i of the chunk that was packed for lane (g,
  /// t).
  __device__ void expand_span(unsigned (&fragments)[4][4], const uint4* span, int index) {
    uint4 parts[Strip::kParts];
#pragma unroll
    for (int part = 0; part < Strip::kParts; ++part) {
      unsigned words[4];
      load_blocks(words, span + Strip::chunk_at(part, lane_index() % 8 * 4 + lane_index() / 8));
      parts[part] = {words[0], words[1], words[2], words[3]};
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) expand(fragments[i], format_, parts, i % 2 * 2, i / 2);
    if constexpr (Strip::kHasOutliers) outliers_.patch(fragments, index);
#pragma unroll
    for (int i = 0; i < 4; ++i) pin(fragments[i]);
  }

  Strip format_;
  OutlierCursor outliers_;
};

}  // namespace gemmscope::gpu
