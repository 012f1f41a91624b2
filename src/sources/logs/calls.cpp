#include "sources/logs/calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "core/problem.hpp"
#include "sources/layout.hpp"
#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

void check_type(std::string_view type) {
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"64F",      "32F",     "16F",     "16BF",    "8F_E4M3", "8F_E5M2", "8F_UE4M3",
       "8F_UE8M0", "6F_E2M3", "6F_E3M2", "4F_E2M1", "4I",      "4U",      "8I",
       "8U",       "16I",     "16U",     "32I",     "32U",     "64I",     "64U"});
  const bool has_domain = type.starts_with("R_") || type.starts_with("C_");
  if (!has_domain || std::ranges::count(kKnown, type.substr(2)) == 0) {
    throw InputError(fmt::format("unknown type {}", excerpt(type)));
  }
}

/// FP32 operands may be multiplied in less. A compute type overrules the handle's math mode.
std::string_view fp32_arithmetic(std::string_view modes) {
  if (has(modes, "PEDANTIC")) return "fp32";
  if (has(modes, "FAST_16BF")) return "bf16";
  if (has(modes, "FAST_16F")) return "fp16";
  if (has(modes, "TF32")) return "tf32";
  return has(modes, "CUBLAS_TENSOR_OP_MATH") ? "fp16" : "fp32";
}

/// Empty if we have none for these types.
std::string_view precision_of(const BlasCall& call) {
  const auto both = [&](std::string_view type) {
    return call.a_type == type && call.b_type == type;
  };
  const auto is_fp8 = [](std::string_view type) {
    return type == "R_8F_E4M3" || type == "R_8F_E5M2";
  };
  if (both("R_64F")) return "fp64";
  if (both("R_32F")) return fp32_arithmetic(call.modes);
  if (both("R_16F")) return "fp16";
  if (both("R_16BF")) return "bf16";
  if (both("R_8I")) return "int8";
  if (both("R_4F_E2M1")) return has(call.modes, "VEC32") ? "" : "nvfp4";
  if (!is_fp8(call.a_type) || !is_fp8(call.b_type)) return "";
  if (has(call.modes, "VEC32_UE8M0")) return "mxfp8";
  return both("R_8F_E4M3") ? "fp8" : "fp8-e5m2";
}

}  // namespace

std::int64_t logged_size(std::string_view text, std::string_view what) {
  std::int64_t size = -1;
  const char* begin = std::to_address(text.begin());
  if (is_digits(text)) std::from_chars(begin, begin + text.size(), size);
  if (size < 0 || size > kLongestSide) {
    throw InputError(fmt::format("{} must be a whole number up to {}, not {}", what, kLongestSide,
                                 excerpt(text)));
  }
  return size;
}

void Calls::add(const BlasCall& call, std::size_t line) {
  check_type(call.a_type);
  check_type(call.b_type);
  const std::string_view precision = precision_of(call);
  if (std::min({call.m, call.n, call.k, call.batch}) == 0) {
    leave_out("a size of zero, which BLAS allows", line);
  } else if (precision.empty()) {
    leave_out(fmt::format("no precision here multiplies {} by {}", call.a_type, call.b_type), line);
  } else {
    tally.add({.gemm = gemm_of_blas({call.m, call.n, call.k}, call.batch, call.a_transposed,
                                    call.b_transposed),
               .precision = &precision_named(precision)});
  }
}

void Calls::leave_out(const std::string& reason, std::size_t line) {
  ++range_errors_.try_emplace(reason, Loss{.first_line = line}).first->second.count;
}

std::vector<std::string> Calls::warnings() const {
  std::vector<std::string> lines;
  lines.reserve(range_errors_.size());
  for (const auto& [reason, loss] : range_errors_) {
    lines.push_back(loss.count == 1
                        ? fmt::format("left out the record at line {}: {}", loss.first_line, reason)
                        : fmt::format("left out {} records, the first at line {}: {}", loss.count,
                                      loss.first_line, reason));
  }
  return lines;
}

}  // namespace gemmscope::sources
