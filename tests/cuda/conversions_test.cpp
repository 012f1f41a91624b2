// Our conversions against CUDA's own, which the host can call. Needs the headers but no GPU.

#include <gtest/gtest.h>

#if __has_include(<cuda_fp4.h>)

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <atomic>
#include <cmath>

#include "core/numeric/codec.hpp"
#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"

namespace gemmscope {
namespace {

template <typename Code>
Code code_of(Type type, float value) {
  Code code{};
  encode({&value, 1}, type, &code);
  return code;
}

template <typename Code>
float value_of(Type type, Code code) {
  float value = 0;
  decode(&code, type, {&value, 1});
  return value;
}

bool same(float a, float b) { return word_of(a) == word_of(b) || (std::isnan(a) && std::isnan(b)); }

/// The first type in which `value` gets another code than CUDA gives it; null if there is none.
const char* disagreement(float value) {
  if (code_of<std::uint8_t>(Type::e4m3, value) != __nv_fp8_e4m3(value).__x) return "e4m3";
  if (code_of<std::uint8_t>(Type::e5m2, value) != __nv_fp8_e5m2(value).__x) return "e5m2";
  if (code_of<std::uint8_t>(Type::e2m1, value) != __nv_fp4_e2m1(value).__x) return "e2m1";
  if (encode_e8m0(value) != __nv_fp8_e8m0(value).__x) return "e8m0";
  // These two have many NaNs, and any will do.
  if (!same(round_to(Type::f16, value), __half2float(__float2half_rn(value)))) return "fp16";
  if (!same(round_to(Type::bf16, value), __bfloat162float(__float2bfloat16_rn(value))))
    return "bf16";
  return nullptr;
}

TEST(CudaTypes, EveryCodeHasCudasValue) {
  const auto as = []<typename Number>(Number number, unsigned code) {
    number.__x = static_cast<decltype(number.__x)>(code);
    return number;
  };
  for (unsigned code = 0; code < 256; ++code) {
    const auto byte = static_cast<std::uint8_t>(code);
    EXPECT_PRED2(same, value_of(Type::e4m3, byte), static_cast<float>(as(__nv_fp8_e4m3(), code)));
    EXPECT_PRED2(same, value_of(Type::e5m2, byte), static_cast<float>(as(__nv_fp8_e5m2(), code)));
    EXPECT_PRED2(same, decode_e8m0(byte), static_cast<float>(as(__nv_fp8_e8m0(), code)));
    if (code >= 16) continue;
    EXPECT_PRED2(same, value_of(Type::e2m1, byte), static_cast<float>(as(__nv_fp4_e2m1(), code)));
  }
  for (unsigned code = 0; code < 65536; ++code) {
    const auto half = static_cast<std::uint16_t>(code);
    ASSERT_PRED2(same, value_of(Type::f16, half), __half2float(__half_raw{half}));
    ASSERT_PRED2(same, value_of(Type::bf16, half), __bfloat162float(__nv_bfloat16_raw{half}));
  }
}

// No type here keeps more than a float's top 19 bits. The next one and whether any lower one is set
// decide the rounding, so these are all the cases that there are.
TEST(CudaTypes, EveryKindOfFloatGetsCudasCode) {
  for (std::uint32_t top = 0; top < (1U << 20U); ++top) {
    for (const std::uint32_t rest : {0U, 1U, 0xFFFU}) {
      const float value = float_of((top << 12U) | rest);
      ASSERT_STREQ(disagreement(value), nullptr) << std::hexfloat << value;
    }
  }
}

// Takes minutes: run it with --gtest_also_run_disabled_tests.
TEST(CudaTypes, DISABLED_EveryFloatGetsCudasCode) {
  std::atomic<std::size_t> wrong = 0;
  parallel_for(std::size_t{1} << 32U, std::size_t{1} << 22U,
               [&](std::size_t begin, std::size_t end) {
                 for (std::size_t word = begin; word < end; ++word) {
                   if (disagreement(float_of(static_cast<std::uint32_t>(word))) != nullptr) ++wrong;
                 }
               });
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace gemmscope

#else

TEST(CudaTypes, NeedTheToolkit) { GTEST_SKIP() << "this build has no CUDA headers"; }

#endif
