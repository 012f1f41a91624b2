#include "core/peaks.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace gemmscope {
namespace {

DeviceInfo card(const std::string& name, int capability, int sms) {
  return {.backend = Backend::cuda, .name = name, .capability = capability, .cores = sms};
}

Peaks ceilings() {
  return {.measured = true,
          .compute = {{Unit::fp32, {.tflops = 11}}, {Unit::tensor_tf32, {.tflops = 22}}},
          .dram_gbps = 250,
          .launch_us = 0.8};
}

TEST(Peaks, ReproduceThePublishedFigures) {
  struct Published {
    DeviceInfo device;
    double fp32;
    double tensor_fp16;
    double gbps;
  };
  const std::vector<Published> sheets{
      {card("Tesla T4", 75, 40), 8.1, 65, 320},
      {card("NVIDIA A100-SXM4-80GB", 80, 108), 19.5, 312, 2039},
      {card("NVIDIA GeForce RTX 3090", 86, 82), 35.6, 71, 936},
      {card("NVIDIA GeForce RTX 4060", 89, 24), 15.1, 30.2, 272},
      {card("NVIDIA GeForce RTX 4090", 89, 128), 82.6, 165.2, 1008},
      {card("NVIDIA L4", 89, 58), 30.3, 121, 300},
      {card("NVIDIA H100 80GB HBM3", 90, 132), 66.9, 989.4, 3350},
      {card("NVIDIA H200", 90, 132), 66.9, 989.4, 4800},
      {card("NVIDIA H100 PCIe", 90, 114), 51, 756, 2000},
      {card("NVIDIA GeForce RTX 5090", 120, 170), 104.8, 209.5, 1792}};
  for (const Published& sheet : sheets) {
    SCOPED_TRACE(sheet.device.name);
    const Peaks peaks = datasheet_peaks(sheet.device).value();
    EXPECT_FALSE(peaks.measured);
    EXPECT_NEAR(peaks.compute.at(Unit::fp32).tflops / sheet.fp32, 1, 0.006);
    EXPECT_NEAR(peaks.compute.at(Unit::tensor_fp16).tflops / sheet.tensor_fp16, 1, 0.003);
    EXPECT_EQ(peaks.dram_gbps, sheet.gbps);
  }
}

TEST(Peaks, EachUnitHasItsOwnRateAndClock) {
  const Peaks hopper = datasheet_peaks(card("NVIDIA H200", 90, 132)).value();
  EXPECT_EQ(hopper.compute.at(Unit::fp32).mhz, 1980);
  EXPECT_EQ(hopper.compute.at(Unit::tensor_bf16).mhz, 1830);
  EXPECT_NEAR(hopper.compute.at(Unit::fp16).tflops, 133.8, 0.05);
  EXPECT_NEAR(hopper.compute.at(Unit::tensor_tf32).tflops, 494.7, 0.05);

  const Peaks ada = datasheet_peaks(card("NVIDIA GeForce RTX 4060", 89, 24)).value();
  EXPECT_EQ(ada.compute.at(Unit::fp16).tflops, ada.compute.at(Unit::fp32).tflops);

  const Peaks turing = datasheet_peaks(card("Tesla T4", 75, 40)).value();
  EXPECT_FALSE(turing.compute.contains(Unit::tensor_bf16));
  EXPECT_FALSE(turing.compute.contains(Unit::tensor_tf32));
}

TEST(Peaks, NoCardTakesAnothersFigures) {
  for (const DeviceInfo& device :
       {card("NVIDIA GeForce RTX 4060 Laptop GPU", 89, 24), card("NVIDIA H100 NVL", 90, 132),
        card("NVIDIA GeForce RTX 4060 Ti", 89, 34), card("NVIDIA GeForce RTX 4090 D", 89, 114),
        card("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 90, 60), card("NVIDIA H100 80GB HBM3", 90, 60),
        card("NVIDIA H200 NVL", 90, 132), card("NVIDIA L40", 89, 142), card("NVIDIA L4", 100, 58),
        card("NVIDIA A100-SXM4-40GB", 80, 108), card("", 0, 0)}) {
    EXPECT_FALSE(datasheet_peaks(device).has_value()) << device.name;
  }
}

TEST(Peaks, AnUnknownCardGetsItsCeilingsLabelledMeasured) {
  const Peaks peaks = choose_peaks(card("NVIDIA Z9000", 90, 132), ceilings());
  EXPECT_TRUE(peaks.measured);
  EXPECT_EQ(peaks.compute.at(Unit::fp32).tflops, 11);
  EXPECT_EQ(peaks.dram_gbps, 250);
}

TEST(Peaks, CeilingsFillOnlyWhatTheDatasheetLacks) {
  const Peaks peaks = choose_peaks(card("Tesla T4", 75, 40), ceilings());
  EXPECT_FALSE(peaks.measured);
  EXPECT_FALSE(peaks.compute.at(Unit::fp32).measured);
  EXPECT_NEAR(peaks.compute.at(Unit::fp32).tflops, 8.14, 0.01);
  EXPECT_TRUE(peaks.compute.at(Unit::tensor_tf32).measured);
  EXPECT_EQ(peaks.compute.at(Unit::tensor_tf32).tflops, 22);
  EXPECT_EQ(peaks.dram_gbps, 320);
  EXPECT_EQ(peaks.launch_us, 0.8);
}

}  // namespace
}  // namespace gemmscope
