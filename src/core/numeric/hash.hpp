#pragma once

#include <cstdint>

namespace gemmscope {

/// Output number `counter` of the SplitMix64 generator that starts at `key`. For a fixed value of
/// either argument it is one-to-one in the other.
constexpr std::uint64_t split_mix(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t bits = key + ((counter + 1) * 0x9E37'79B9'7F4A'7C15U);
  bits = (bits ^ (bits >> 30U)) * 0xBF58'476D'1CE4'E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D0'49BB'1331'11EBU;
  return bits ^ (bits >> 31U);
}

}  // namespace gemmscope
