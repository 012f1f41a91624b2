#pragma once

// The formats of a strip. An object of one reads a given strip, as one lane sees it.
//
// A step has one or two spans, each of which meets 128 bytes of a row of X. A lane has `kParts`
// chunks of a span. `pair(parts, i, half)` makes from them pair i of the left or right half of the
// span, in the lane's upper and lower row.

#include <type_traits>

#include "kernels/common/format.cuh"
#include "kernels/common/operands/lossless.hpp"
#include "kernels/common/operands/strips.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

inline constexpr int kSpanBytes = 128;

/// What most formats have in common.
struct StripFormat {
  static constexpr int kSpans = 1;
  static constexpr bool kGrouped = false;  ///< A step's sums are multiplied by its scales.
  static constexpr bool kHasOutliers = false;
  static constexpr bool kHasScales = false;  ///< A step ends with two words for every two rows.

  /// Where a lane finds a part in a span.
  static constexpr int chunk_at(int part, int lane) { return part * kWarp + slot_of(lane); }

  __device__ void open(const Strips& /*w*/, int /*strip*/) {}
  /// Comes before the pairs of a span, with its word of the step's scales.
  __device__ void enter_span(unsigned /*scales*/) {}
};

/// A part is 8 rows of 64 bytes, and `slot_of` is wgmma's swizzle for such rows. So wgmma can read
/// a copy of a step from shared memory too.
template <typename Format>
struct PlainStrip : StripFormat {
  using Math = Format;
  static constexpr int kParts = 4;

  static constexpr int row_of(int part, int lane) { return lane / 4 + part / 2 * 8; }
  static constexpr int chunk_of(int part, int lane) { return lane % 4 + part % 2 * 4; }

  __device__ uint2 pair(const uint4* parts, int i, int half) const {
    return {word_of(parts[half], i), word_of(parts[2 + half], i)};
  }
};

struct LosslessStrip : StripFormat {
  using Math = Bf16;
  static constexpr int kParts = 3;
  static constexpr bool kHasOutliers = true;

  __device__ void open(const Strips& w, int strip) {
    const std::uint8_t* base = w.bases + std::size_t{kStripRows} * strip + lane_index() / 4;
    upper = CodeTable(__ldg(base));
    lower = CodeTable(__ldg(base + 8));
  }

  /// The compiler shares the work between the two halves.
  __device__ uint2 pair(const uint4* parts, int i, int half) const {
    unsigned pairs[4];
    expand_lossless(pairs, {word_of(parts[0], i), word_of(parts[1], i), word_of(parts[2], i)},
                    upper, lower);
    return {pairs[2 * half], pairs[2 * half + 1]};
  }

  CodeTable upper;
  CodeTable lower;
};

/// Integer weights for FP16 activations. Each is stored with half of its range added. A word has
/// the first of each of its pairs in its low half.
template <int kWeightBits, bool kHasGroups>
struct IntegerStrip : StripFormat {
  using Math = std::conditional_t<kHasGroups, Fp16, Scaled<Fp16>>;
  static constexpr int kBits = kWeightBits;
  static constexpr int kSpans = 2;
  static constexpr int kParts = kBits / 4;
  static constexpr bool kGrouped = kHasGroups;
  static constexpr bool kHasScales = kHasGroups;  ///< The floats of the upper and the lower row.

  /// Bits that are set into the mantissa of 1024 count whole units, so one logical operation and
  /// one subtraction turn two integers into FP16.
  __device__ uint2 pair(const uint4* parts, int i, int half) const {
    constexpr unsigned kBase = 0x64006400;
    const auto times_plus = [](unsigned both, float factor, float term) {
      return as_word(__hfma2(as_half2(both), __float2half2_rn(factor), __float2half2_rn(term)));
    };
    if constexpr (kBits == 8) {
      const unsigned bytes = word_of(parts[half], i);
      return {times_plus(__byte_perm(bytes, kBase, 0x5250), 1, -1024 - 128),
              times_plus(__byte_perm(bytes, kBase, 0x5351), 1, -1024 - 128)};
    } else {
      const unsigned nibbles = word_of(parts[0], i) >> (8 * half);
      return {times_plus(and_or(nibbles, 0x000F000F, kBase), 1, -1024 - 8),
              times_plus(and_or(nibbles, 0x00F000F0, kBase), 1 / 16.0F, -64 - 8)};
    }
  }
};

/// E2M1 weights for BF16 activations, with a power of two for each 32.
///
/// A code's sign and its three other bits, put in the place of a BF16's sign and of its two lowest
/// exponent bits and first fraction bit, make 2^-126 times its value. One multiplication by
/// 2^126 times its scale then gives the weight. So that this factor is a BF16 too, the scales are
/// first divided by Strips::outer.
struct Mxfp4Strip : StripFormat {
  using Math = Scaled<Bf16>;
  static constexpr int kSpans = 2;
  static constexpr int kParts = 1;
  /// A span's word has the factors' exponents, of the upper row's halves and then the lower row's.
  static constexpr bool kHasScales = true;

  /// Where in 16 bits each of four codes has its sign, and where its other three bits begin. The
  /// first needs no shift, and the second only one.
  static constexpr int sign_at(int code) { return code == 0 ? 15 : 11 + code; }
  static constexpr int size_at(int code) { return code == 3 ? 9 : 6 - 3 * code; }

  __device__ void enter_span(unsigned scales) { exponents = scales; }

  __device__ uint2 pair(const uint4* parts, int i, int half) const {
    const auto as_pair = [](unsigned bits) { return reinterpret_cast<__nv_bfloat162&>(bits); };
    const auto factors = as_pair((half == 0 ? exponents << 7U : exponents >> 1U) & 0x7F807F80U);
    const auto weights = [&](int code, __nv_bfloat162 factor) {
      const unsigned word = word_of(parts[0], i);
      const unsigned sizes = code == 3 ? word >> 3U : word << (6 - size_at(code));
      const unsigned tiny = (word << (15 - sign_at(code)) & 0x80008000U) | (sizes & 0x01C001C0U);
      __nv_bfloat162 product = __hmul2(as_pair(tiny), factor);
      return reinterpret_cast<unsigned&>(product);
    };
    return {weights(2 * half, __low2bfloat162(factors)),
            weights(2 * half + 1, __high2bfloat162(factors))};
  }

  unsigned exponents = 0;
};

/// The A operand of one instruction, from pairs `i` and `i + 1`.
template <typename Format>
__device__ void expand(unsigned (&fragment)[4], const Format& format, const uint4* parts, int i,
                       int half) {
  const uint2 first = format.pair(parts, i, half);
  const uint2 second = format.pair(parts, i + 1, half);
  fragment[0] = first.x;
  fragment[1] = first.y;
  fragment[2] = second.x;
  fragment[3] = second.y;
}

template <typename Format>
inline constexpr int kStepColumns = Format::kSpans * kSpanBytes / Format::Math::kBytes;

template <typename Format>
struct StepNumbers {
  uint4 spans[Format::kSpans][Format::kParts * kWarp];
};
template <typename Format>
struct StepWithScales : StepNumbers<Format> {
  uint2 scales[kWarp / 4];  ///< Of the two rows that four neighbouring lanes hold.
};

/// One step in memory.
template <typename Format>
using StripStep =
    std::conditional_t<Format::kHasScales, StepWithScales<Format>, StepNumbers<Format>>;
static_assert(sizeof(StripStep<LosslessStrip>) == sizeof(LosslessStep));

template <typename Format>
__device__ const StripStep<Format>* steps_of(const Strips& w, int strip) {
  return static_cast<const StripStep<Format>*>(w.data) + static_cast<std::size_t>(strip) * w.steps;
}

/// Where a lane's share of a step lies.
template <typename Format>
struct LaneShare {
  LaneShare() = default;
  __device__ explicit LaneShare(const StripStep<Format>& step)
      : numbers(&step.spans[0][Format::chunk_at(0, lane_index())]) {
    if constexpr (Format::kHasScales) scales = &step.scales[lane_index() / 4];
  }

  __device__ void advance(int steps) {
    numbers += steps * int{sizeof(StripStep<Format>) / sizeof *numbers};
    if constexpr (Format::kHasScales)
      scales += steps * int{sizeof(StripStep<Format>) / sizeof *scales};
    asm volatile("" : "+l"(numbers));  // Or the compiler would add the lane's part at every load.
  }

  const uint4* numbers = nullptr;
  const uint2* scales = nullptr;
};

/// That share, in registers.
template <typename Format>
struct HeldStep {
  uint4 parts[Format::kSpans][Format::kParts];
  uint2 scales = {};

  __device__ void load(const LaneShare<Format>& from) {
#pragma unroll
    for (int i = 0; i < Format::kSpans * Format::kParts; ++i) {
      parts[i / Format::kParts][i % Format::kParts] = load_once(from.numbers + i * kWarp);
    }
    if constexpr (Format::kHasScales) scales = __ldg(from.scales);
  }
};

/// Whether W has 8 bits or fewer, and is expanded to the 16 of X.
inline bool has_narrow_weights(const Precision& precision) {
  return precision.scales_w() && !precision.scales_x();
}

/// Calls `use` with the format of such a problem.
template <typename Use>
auto with_narrow_weights(const Problem& problem, const Use& use) {
  if (problem.w.type == Type::e2m1) return use(Mxfp4Strip{});
  const bool grouped = problem.w.scales == kPerGroup;
  if (problem.w.type == Type::i8) {
    return grouped ? use(IntegerStrip<8, true>{}) : use(IntegerStrip<8, false>{});
  }
  return grouped ? use(IntegerStrip<4, true>{}) : use(IntegerStrip<4, false>{});
}

}  // namespace gemmscope::gpu
