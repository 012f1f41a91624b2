#include "cpu/cast.hpp"

#include <bit>
#include <cmath>

#include "cpu/threads.hpp"

namespace gemmscope::cpu {
namespace {

/// Below this many, waking the other threads would cost much of what they save.
constexpr std::size_t kLeastShared = std::size_t{1} << 17U;

/// Inlined so that it compiles to the instruction set of its caller. The processor's own conversion
/// would flush subnormals to zero, unlike the reference.
[[gnu::always_inline]] inline void narrow(std::uint16_t* to, const float* from, std::size_t count) {
  constexpr std::uint32_t kQuietNan = 0x7FC0'0000U;
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(from[i]);
    const std::uint32_t rounded = bits + 0x7FFFU + ((bits >> 16U) & 1U);
    to[i] = static_cast<std::uint16_t>((std::isnan(from[i]) ? kQuietNan : rounded) >> 16U);
  }
}

#ifdef __x86_64__
[[gnu::target("avx512f,avx512bw")]] void narrow_avx512(std::uint16_t* to, const float* from,
                                                       std::size_t count) {
  narrow(to, from, count);
}
#endif

void narrow_widest(std::uint16_t* to, const float* from, std::size_t count) {
#ifdef __x86_64__
  // Every processor that runs bf16 rows has AVX-512.
  if (__builtin_cpu_supports("avx512bw")) {
    narrow_avx512(to, from, count);
    return;
  }
#endif
  narrow(to, from, count);
}

}  // namespace

void cast_to_bf16(std::uint16_t* to, const float* from, std::size_t count) {
  share_out(count, kLeastShared, [&](std::size_t begin, std::size_t end) {
    narrow_widest(to + begin, from + begin, end - begin);
  });
}

}  // namespace gemmscope::cpu
