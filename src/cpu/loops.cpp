#include "cpu/loops.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <cstdint>

namespace gemmscope::cpu {
namespace {

constexpr int kRounds = 10'000;

// A value that passes through one of these is unknown to the compiler, or needed by it.
float opaque(float value) {
  const volatile float hidden = value;
  return hidden;
}
void keep(float value) { [[maybe_unused]] const volatile float kept = value; }

using Floats4 [[gnu::vector_size(16)]] = float;

/// `Chains` independent sums hide the latency of an FMA, and must all fit in registers. This is
/// inlined so that it compiles to the instruction set of its caller.
template <typename Vector, std::size_t Chains>
[[gnu::always_inline]] inline double multiply_add() {
  const Vector factor = Vector{} + opaque(0.5F);
  const Vector term = Vector{} + opaque(1.0F);
  std::array<Vector, Chains> sums{};
  for (Vector& sum : sums) sum += opaque(1.0F);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = sum * factor + term;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  constexpr std::size_t kLanes = sizeof(Vector) / sizeof(float);
  for (std::size_t lane = 0; lane < kLanes; ++lane) keep(total[lane]);
  return 2.0 * kLanes * Chains * kRounds;
}

#ifdef __x86_64__

using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

double fp32_baseline() { return multiply_add<Floats4, 12>(); }
[[gnu::target("avx")]] double fp32_avx() { return multiply_add<Floats8, 12>(); }
[[gnu::target("avx2,fma")]] double fp32_avx2() { return multiply_add<Floats8, 12>(); }
[[gnu::target("avx512f")]] double fp32_avx512() { return multiply_add<Floats16, 16>(); }

[[gnu::target("avx512f,avx512bf16")]] double bf16_avx512() {
  constexpr std::size_t kChains = 16;
  const Floats16 halves = Floats16{} + opaque(0.5F);
  const __m512bh pairs = _mm512_cvtne2ps_pbh(halves, halves);
  std::array<Floats16, kChains> sums{};
  for (Floats16& sum : sums) sum += opaque(1.0F);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 32
    for (Floats16& sum : sums) sum = _mm512_dpbf16_ps(sum, pairs, pairs);
  }
  for (const Floats16& sum : sums) keep(sum[0]);
  return 2.0 * 32 * kChains * kRounds;
}

[[gnu::target("avx512f,avx512vnni")]] double int8_avx512() {
  constexpr std::size_t kChains = 16;
  using Words [[gnu::vector_size(64)]] = std::int32_t;
  const __m512i quads = _mm512_set1_epi32(static_cast<int>(opaque(1.0F)));
  std::array<Words, kChains> sums{};
  // Any loop that is left rolled would keep the sums in memory.
#pragma GCC unroll 32
  for (Words& sum : sums) sum += static_cast<std::int32_t>(opaque(1.0F));
  for (int round = 0; round < kRounds; ++round) {
    // Given the intrinsic, g++ 12 copies each sum to another register and back.
#pragma GCC unroll 32
    for (Words& sum : sums) {  // NOLINT(misc-const-correctness): the instruction writes it.
      asm("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(quads));
    }
  }
#pragma GCC unroll 32
  for (const Words& sum : sums) keep(static_cast<float>(sum[0]));
  return 2.0 * 64 * kChains * kRounds;
}

/// The operand of LDTILECFG: six tiles, each of 16 rows of 64 bytes.
struct alignas(64) TileShapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16};
};

// Not a local, as g++ 12 believes that the instruction reads 8 bytes and would drop later stores.
constexpr TileShapes kShapes;
constexpr int kTileRounds = kRounds / 4;

/// oneDNN reports AMX only after the operating system has let this process use the tiles.
[[gnu::target("amx-tile,amx-bf16")]] double bf16_amx() {
  _tile_loadconfig(&kShapes);
  for (int round = 0; round < kTileRounds; ++round) {
    _tile_dpbf16ps(0, 4, 5);
    _tile_dpbf16ps(1, 4, 5);
    _tile_dpbf16ps(2, 4, 5);
    _tile_dpbf16ps(3, 4, 5);
  }
  _tile_release();
  return 2.0 * 16 * 16 * 32 * 4 * kTileRounds;
}

[[gnu::target("amx-tile,amx-int8")]] double int8_amx() {
  _tile_loadconfig(&kShapes);
  for (int round = 0; round < kTileRounds; ++round) {
    _tile_dpbssd(0, 4, 5);
    _tile_dpbssd(1, 4, 5);
    _tile_dpbssd(2, 4, 5);
    _tile_dpbssd(3, 4, 5);
  }
  _tile_release();
  return 2.0 * 16 * 16 * 64 * 4 * kTileRounds;
}

#endif

}  // namespace

#ifdef __x86_64__

MultiplyLoop fp32_loop(Isa isa) {
  if (isa >= Isa::avx512) return fp32_avx512;
  if (isa == Isa::avx2) return fp32_avx2;
  return isa == Isa::avx ? fp32_avx : fp32_baseline;
}

MultiplyLoop bf16_loop(Isa isa) {
  if (isa == Isa::amx) return bf16_amx;
  return isa == Isa::avx512_bf16 ? bf16_avx512 : nullptr;
}

MultiplyLoop int8_loop(Isa isa) {
  if (isa == Isa::amx) return int8_amx;
  return isa >= Isa::avx512_vnni ? int8_avx512 : nullptr;
}

#else

MultiplyLoop fp32_loop(Isa /*isa*/) {
  return [] { return multiply_add<Floats4, 24>(); };
}

MultiplyLoop bf16_loop(Isa /*isa*/) { return nullptr; }
MultiplyLoop int8_loop(Isa /*isa*/) { return nullptr; }

#endif

void read_lines(std::span<const std::byte> memory) {
  constexpr std::size_t kLineBytes = 64;
  // One stream leaves the prefetchers with too few requests in flight to fill a core's bandwidth.
  constexpr std::size_t kStreams = 4;
  const std::size_t stream_bytes = memory.size() / kStreams;
  std::byte seen{};
  for (std::size_t offset = 0; offset < stream_bytes; offset += kLineBytes) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      seen ^= memory[stream * stream_bytes + offset];
    }
  }
  keep(std::to_integer<std::uint8_t>(seen));
}

}  // namespace gemmscope::cpu
