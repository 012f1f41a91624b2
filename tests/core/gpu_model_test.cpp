#include "core/gpu_model.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "core/peaks.hpp"

namespace gemmscope {
namespace {

using testing::Contains;
using testing::Not;

DeviceInfo h200() {
  return {.backend = Backend::cuda,
          .name = "NVIDIA H200",
          .capability = 90,
          .cores = 132,
          .memory_bytes = std::size_t{140} << 30U,
          .shared_bytes_per_block = 227 << 10};
}

TEST(GpuModel, EachGenerationHasItsUnits) {
  const auto units = [](const char* name, int capability) {
    return units_of({.name = name, .capability = capability});
  };
  EXPECT_THAT(units("NVIDIA GeForce GTX 1660", 75), Not(Contains(Unit::tensor_acc16)));
  EXPECT_THAT(units("NVIDIA GeForce RTX 2060", 75), Contains(Unit::tensor_acc16));
  EXPECT_THAT(units("Tesla T4", 75), Not(Contains(Unit::tensor_bf16)));
  EXPECT_THAT(units("NVIDIA A10", 86), Not(Contains(Unit::tensor_fp8)));
  EXPECT_THAT(units("NVIDIA H200", 90), Not(Contains(Unit::tensor_fp4)));
  EXPECT_THAT(units("NVIDIA B200", 100), Contains(Unit::tensor_fp4));
}

TEST(GpuModel, LimitsMakeASmallerCardAndNeverALargerOne) {
  const DeviceInfo small = limited(h200(), "8.6,24,99,8");
  EXPECT_EQ(small.name, "NVIDIA H200 (limited)");
  EXPECT_EQ(small.instruction_set, "sm_86");
  EXPECT_EQ(small.cores, 24);
  EXPECT_EQ(small.shared_bytes_per_block, 101376);
  EXPECT_EQ(small.memory_bytes, 8589934592);
  EXPECT_THAT(small.units, Not(Contains(Unit::tensor_fp8)));

  const DeviceInfo same = limited(h200(), "12.0,999,999,999");
  EXPECT_EQ(same.capability, 90);
  EXPECT_EQ(same.cores, 132);
  EXPECT_EQ(same.shared_bytes_per_block, h200().shared_bytes_per_block);
  EXPECT_EQ(same.memory_bytes, h200().memory_bytes);
}

TEST(GpuModel, OnlyFewerSmsOrAnotherCapabilityLoseTheDatasheet) {
  EXPECT_TRUE(datasheet_peaks(limited(h200(), "9.0,999,99,8")).has_value());
  EXPECT_FALSE(datasheet_peaks(limited(h200(), "9.0,24,99,8")).has_value());
  EXPECT_FALSE(datasheet_peaks(limited(h200(), "8.9,999,99,8")).has_value());
}

TEST(GpuModel, RefusesOtherLimits) {
  for (const char* text :
       {"", "89,24,99,8", "8.9,24,99", "8.9,24,99,8,1", "8.9,0,99,8", "7.0,24,99,8", "8.9,24,48,8",
        "8.9,24,99,-8", "8.9,24,99,8GB", "8.10,24,99,8", "8.9,99999999999,99,8"}) {
    EXPECT_THROW(limited(h200(), text), InputError) << text;
  }
}

}  // namespace
}  // namespace gemmscope
