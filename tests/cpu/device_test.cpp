#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <thread>

#include "core/errors.hpp"
#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"
#include "cpu/open.hpp"
#include "os/os.hpp"

namespace gemmscope {
namespace {

class CpuDevice : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device = open_cpu_device();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::unique_ptr<Device> device;
};

/// Long enough to be shared among threads, with a ragged end.
constexpr std::size_t kLong = (std::size_t{1} << 22U) + 1029;

TEST_F(CpuDevice, DescribesItself) {
  const DeviceInfo& info = device->info();
  EXPECT_THAT(info.cores, testing::AllOf(testing::Ge(1), testing::Le(os::usable_cpus())));
  EXPECT_THAT(info.versions.at("onednn_version"), testing::ContainsRegex("^[2-9]\\.[0-9]+\\."));
  const bool has_bf16 = info.instruction_set == "AMX" || info.instruction_set == "AVX-512 BF16";
  EXPECT_EQ(std::ranges::count(info.units, Unit::tensor_bf16), has_bf16 ? 1 : 0);
}

TEST_F(CpuDevice, AlignsMemoryAndRefusesWhatIsNotThere) {
  for (const std::size_t bytes : {1U, 300U, 1U << 20U}) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(device->allocate(bytes).get()) % 256, 0);
  }
  EXPECT_THROW(device->allocate(device->info().memory_bytes + 1), OutOfMemory);
}

TEST_F(CpuDevice, CopiesAndFillsExactlyTheBytesNamed) {
  std::vector<std::uint8_t> from(kLong + 2, 1);
  std::vector<std::uint8_t> to(kLong + 2, 1);
  device->fill(from.data() + 1, std::byte{9}, kLong);
  EXPECT_EQ(std::ranges::count(from, 9), kLong);
  device->copy(to.data() + 1, from.data() + 1, kLong);
  EXPECT_TRUE(to == from);
}

TEST_F(CpuDevice, ConvertsEveryElementEvenInPlace) {
  std::vector<float> values(kLong);
  std::iota(values.begin(), values.end(), 0.5F);
  for (const Type type : {Type::bf16, Type::tf32}) {
    std::vector<float> expected = values;
    for (float& value : expected) value = round_to(type, value);
    std::vector<float> narrow = values;
    const float* from = type == Type::tf32 ? narrow.data() : values.data();
    device->convert(narrow.data(), type, from, Type::f32, kLong);
    std::vector<float> back(kLong);
    device->convert(back.data(), Type::f32, narrow.data(), type, kLong);
    EXPECT_TRUE(back == expected) << name_of(type);
  }
}

TEST_F(CpuDevice, AChecksumSeesEveryByteAndItsPlace) {
  std::vector<std::uint8_t> bytes(kLong);
  std::set sums{device->checksum(bytes.data(), kLong)};
  const std::array<std::size_t, 6> places{0, 7, 8, kLong / 2, kLong - 9, kLong - 1};
  for (const std::size_t place : places) {
    bytes[place] = 1;
    sums.insert(device->checksum(bytes.data(), kLong));
    bytes[place] = 0;
  }
  sums.insert(device->checksum(bytes.data(), kLong));
  EXPECT_EQ(sums.size(), places.size() + 1);
}

TEST_F(CpuDevice, DotProductsOfChosenRowsAreSummedInFp64) {
  constexpr std::int64_t kLength = 2051;
  constexpr std::int64_t kRows = 20;
  std::vector<float> x(2 * kLength, 1);
  x[kLength] = 0x1p30F;  // An FP32 sum would lose the ones that follow.
  std::vector<float> w;
  std::vector<std::int64_t> w_rows;
  for (std::int64_t row = 0; row < kRows; ++row) {
    w.insert(w.end(), kLength, static_cast<float>(row));
    w_rows.push_back(kRows - 1 - row);
  }
  std::vector<std::uint16_t> w_bf16(w.size());
  encode(w, Type::bf16, w_bf16.data());
  const std::array<std::int64_t, 2> x_rows{1, 0};

  std::vector<double> expected;
  for (const double x_sum : {0x1p30 + kLength - 1, double{kLength}}) {
    for (const std::int64_t row : w_rows) expected.push_back(x_sum * static_cast<double>(row));
  }
  EXPECT_EQ(
      device->dot_fp64({x.data(), Type::f32, x_rows}, {w_bf16.data(), Type::bf16, w_rows}, kLength),
      expected);
}

TEST_F(CpuDevice, ABurstTimesItsCallsEachTimeItIsReplayed) {
  std::vector<int> calls;
  const auto call = [&](int index, Stream /*stream*/) {
    calls.push_back(index);
    device->rest(0.002);
  };
  const Burst burst = device->record(call, 3, {.cold = true});
  EXPECT_TRUE(calls.empty());
  EXPECT_GE(burst(), 0.006);
  burst();
  EXPECT_THAT(calls, testing::ElementsAre(0, 1, 2, 0, 1, 2));
}

TEST_F(CpuDevice, EvictingTheCachesIsNotTimed) {
  const Burst burst = device->record([](int, Stream) {}, 1, {.cold = true});
  const double start = device->now();
  const double timed = std::min({burst(), burst(), burst()});
  EXPECT_LT(timed, (device->now() - start) / 100);
}

TEST_F(CpuDevice, ABurstThatHadToShareItsCoreIsLabelled) {
  const auto spin = [&](std::size_t /*thread*/) {
    const double end = device->now() + 0.2;
    while (device->now() < end) continue;
  };
  const std::size_t rivals = 4UL * std::thread::hardware_concurrency();
  device->record([&](int, Stream) { on_threads(rivals, spin); }, 1, {})();
  if (os::seconds_kept_waiting() == 0) GTEST_SKIP() << "this system does not count waiting";
  EXPECT_THAT(device->telemetry().throttle_reasons, testing::SizeIs(1));
  // Sleeping is not waiting for a core.
  device->record([&](int, Stream) { device->rest(0.3); }, 1, {})();
  EXPECT_THAT(device->telemetry().throttle_reasons, testing::IsEmpty());
}

TEST_F(CpuDevice, OneDnnKeepsTheCodeOfFewShapes) {
  auto* const read = reinterpret_cast<int (*)(int*)>(
      os::find_symbol(os::load_library(nullptr), "dnnl_get_primitive_cache_capacity"));
  ASSERT_NE(read, nullptr);
  int capacity = -1;
  ASSERT_EQ(read(&capacity), 0);
  EXPECT_LE(capacity, 32);
}

TEST_F(CpuDevice, EveryUnitHasACeilingThatACoreCouldReach) {
  const Peaks ceilings = device->measure_ceilings();
  const auto cores = static_cast<double>(device->info().cores);
  // A loop that the compiler removed would be far above these, and a scalar one below.
  const auto between = [&](double low, double high) {
    return testing::AllOf(testing::Gt(low * cores), testing::Lt(high * cores));
  };
  EXPECT_TRUE(ceilings.measured);
  EXPECT_THAT(ceilings.dram_gbps, between(0.3, 200));
  for (const Unit unit : device->info().units) {
    EXPECT_THAT(ceilings.compute.at(unit).tflops, between(0.004, unit == Unit::fp32 ? 0.5 : 8));
  }
}

}  // namespace
}  // namespace gemmscope
