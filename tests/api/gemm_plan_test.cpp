#include <gmock/gmock.h>

#include <gemmscope/gemm.hpp>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"
#include "support/devices.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(GemmPlanArguments, BadOnesAreNamedBeforeAGpuIsOpened) {
  EXPECT_THAT([] { GemmPlan(0, 2, 3, "bf16"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("each side of 0x2x3")));
  EXPECT_THAT([] { GemmPlan(1, 2, std::int64_t{1} << 31, "bf16"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("from 1 to")));
  EXPECT_THAT([] { GemmPlan(1, 2, 3, "fp8"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("'fp8' is none of")));
  EXPECT_THAT([] { GemmPlan(1, 2, 3, "fp32", -1); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("no GPU -1")));
  EXPECT_THROW(GemmPlan(1, 2, 3, "fp32", 9999), std::runtime_error);
}

class GemmPlanOnGpu : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    device = real_device(Backend::cuda).device.get();
    if (device == nullptr) GTEST_SKIP() << real_device(Backend::cuda).why_absent;
    if (device->info().capability < 80) GTEST_SKIP() << "some precisions need 8.0";
  }

  /// Fills `to` with −1, 0 and 1, so that sums are exact.
  std::vector<float> fill(const Buffer& to, std::int64_t count) {
    std::vector<float> values(count);
    ++seed;
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<float>(split_mix(seed, i) % 3) - 1;
    }
    std::vector<float> stored(count);
    encode(values, type, stored.data());
    device->upload(to.get(), stored.data(), count * size_of(type));
    return values;
  }

  Device* device = nullptr;
  Type type = precision_named(GetParam()).output;
  std::uint64_t seed = 0;
};

TEST_P(GemmPlanOnGpu, FollowsBothOperandsFromCallToCall) {
  for (const auto [m, n, k] : {Shape{1, 1, 1}, {67, 35, 77}, {5, 10, 4104}, {300, 520, 264}}) {
    const GemmPlan plan(m, n, k, GetParam());
    const Buffer x = device->allocate(4 * m * k);
    const Buffer w = device->allocate(4 * n * k);
    const Buffer y = device->allocate(4 * m * n);
    for (int call = 0; call < 2; ++call) {
      const std::vector<float> xs = fill(x, m * k);
      const std::vector<float> ws = fill(w, n * k);
      plan.run(x.get(), w.get(), y.get(), device->stream());
      std::vector<float> stored(m * n);
      std::vector<float> got(m * n);
      std::vector<float> expected(m * n);
      device->download(stored.data(), y.get(), m * n * size_of(type));
      decode(stored.data(), type, got);
      for (std::int64_t at = 0; at < m * n; ++at) {
        const float* row = &xs[at / n * k];
        expected[at] = round_to(type, std::inner_product(row, row + k, &ws[at % n * k], 0.0F));
      }
      EXPECT_EQ(got, expected) << m << 'x' << n << 'x' << k << ' ' << plan.label();
    }
    EXPECT_THAT([&] { plan.run(x.get() + 16, w.get(), y.get()); },
                ThrowsMessage<std::invalid_argument>(HasSubstr("aligned")));
  }
}

INSTANTIATE_TEST_SUITE_P(Library, GemmPlanOnGpu,
                         testing::Values("fp32", "fp32-split", "tf32", "fp16", "bf16"));

}  // namespace
}  // namespace gemmscope::test
