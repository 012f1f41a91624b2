#pragma once

// What happens to a finished sum before it is stored. Every use of an Activation is a switch with
// no default, so a new one does not compile until the reference and each kernel know it.

#include <cstdint>
#include <string_view>

namespace gemmscope {

enum class Activation : std::uint8_t { none, relu };

struct Epilogue {
  bool bias = false;  ///< One value for each column of Y, added before the activation.
  Activation activation = Activation::none;

  bool operator==(const Epilogue&) const = default;
};

inline constexpr Epilogue kNoEpilogue{};
inline constexpr Epilogue kBias{.bias = true};
inline constexpr Epilogue kBiasRelu{.bias = true, .activation = Activation::relu};

/// What a problem's key says of it.
constexpr std::string_view suffix_of(Activation activation) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::relu:
      return "_relu";
  }
  return "";
}

/// As our kernels apply it, on either device. The reference has formulas of its own.
template <typename Real>
constexpr Real activate(Activation activation, Real value) {
  switch (activation) {
    case Activation::none:
      return value;
    case Activation::relu:
      break;
  }
  return value < 0 ? Real{0} : value;  // Not max, which would hide a NaN from the check.
}

}  // namespace gemmscope
