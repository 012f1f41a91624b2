// The transfers and the pipeline on a real GPU.

#include <gtest/gtest.h>

#include <algorithm>

#include "cases/mlp/case.hpp"
#include "cases/mlp/inputs.hpp"
#include "core/host_transfers.hpp"
#include "core/numeric/numbers.hpp"
#include "measure/session.hpp"
#include "support/devices.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope::test {
namespace {

class HostToHost : public testing::Test {
 protected:
  void SetUp() override {
    const RealDevice& real = real_device(Backend::cuda);
    if (!real.device) GTEST_SKIP() << real.why_absent;
    gpu = real.device.get();
  }

  /// Whether `convert` writes `values` as `type`, and nothing after them.
  bool writes(std::span<const float> values, Type type, const std::function<void(void*)>& convert) {
    std::vector expected((values.size() * size_of(type)) + 64, std::byte{0xAB});
    std::vector<std::byte> got(expected.size());
    const Buffer to = gpu->allocate(expected.size());
    gpu->upload(to.get(), expected.data(), expected.size());
    encode(values, type, expected.data());
    convert(to.get());
    gpu->download(got.data(), to.get(), got.size());
    return got == expected;
  }

  Device* gpu = nullptr;
};

TEST_F(HostToHost, CastsGiveTheHostsBitsFromMappedMemory) {
  constexpr Normalization kNormalization{.mean = 0.45F, .std = 0.23F};
  HostTransfers& transfers = *gpu->host_transfers();
  // The last is long enough that each thread goes around its loop.
  for (const std::size_t count : {1, 7, 8, 2051, 34'000'003}) {
    const Buffer pixel_memory = transfers.allocate_pinned(count);
    const Buffer value_memory = transfers.allocate_pinned(count * sizeof(float));
    const std::span pixels(reinterpret_cast<std::uint8_t*>(pixel_memory.get()), count);
    const std::span values(reinterpret_cast<float*>(value_memory.get()), count);
    write_pixels({}, 1, pixels);
    std::ranges::transform(pixels, values.begin(), kNormalization);
    for (const Type type : {Type::f32, Type::tf32, Type::f16, Type::bf16}) {
      SCOPED_TRACE(testing::Message() << count << " to " << name_of(type));
      EXPECT_TRUE(writes(values, type, [&](void* to) {
        transfers.normalize(to, type, pixels.data(), count, kNormalization, gpu->stream());
      }));
      EXPECT_TRUE(writes(values, type, [&](void* to) {
        transfers.cast(to, type, values.data(), count, gpu->stream());
      }));
    }
  }
}

TEST_F(HostToHost, EveryTransferGivesTheRightLogits) {
  const MlpOptions mlp{.batches = {1, 1100}, .hidden = 256, .mean = 0.45F, .std = 0.25F};
  const StudyOptions options{
      .precisions = {"fp32", "bf16"}, .filter = "^pipeline/", .timing = {.repetitions = 2}};
  const auto run = Session(*gpu).run(plan_mlp(mlp, options, *gpu));
  EXPECT_EQ(run.rows.size(), 20);
  for (const Row& row : run.rows) {
    ASSERT_EQ(row.status, Status::ok) << row.name() << ": " << row.reason;
    EXPECT_GT(row.get("h2d_us"), 0) << row.name();
    EXPECT_GT(row.get("kernel_us"), 0) << row.name();
    EXPECT_GT(row.get("d2h_us"), 0) << row.name();
  }
}

}  // namespace
}  // namespace gemmscope::test
