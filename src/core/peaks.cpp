#include "core/peaks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "core/gpu_model.hpp"

namespace gemmscope {
namespace {

/// Dense FMAs per SM per clock. 0 where there is no such unit, or no sure figure for it.
struct Design {
  int capability;
  int fp32;
  int fp16;
  int tensor_tf32;
  int tensor_fp16;
  int tensor_bf16;
  int tensor_fp8;
  int tensor_int8;
  int tensor_acc16;
  int tensor_fp4 = 0;
};

// The capability alone does not fix the rates: GeForce halves Tensor Core work that sums in FP32.
constexpr Design kTuring{75, 64, 128, 0, 512, 0, 0, 1024, 512};
constexpr Design kAmpere{80, 64, 256, 512, 1024, 1024, 0, 2048, 1024};
constexpr Design kAmpereGeForce{86, 128, 128, 0, 256, 256, 0, 1024, 512};
constexpr Design kAda{89, 128, 128, 256, 512, 512, 1024, 1024, 512};
constexpr Design kAdaGeForce{89, 128, 128, 128, 256, 256, 512, 1024, 512};
constexpr Design kHopper{90, 128, 256, 1024, 2048, 2048, 4096, 4096, 2048};
constexpr Design kBlackwell{100, 128, 0, 2048, 4096, 4096, 8192, 8192, 4096, 16384};
constexpr Design kBlackwellGeForce{120, 128, 128, 0, 256, 256, 0, 1024, 512, 2048};

struct Product {
  std::string_view name;  ///< Whole, as the driver gives it: a Ti or a laptop part is another card.
  Design design;
  int sms;  ///< A MIG slice or a cut-down part of the same name has fewer.
  double mhz;
  double tensor_mhz;  ///< From Hopper on, datasheets assume a lower clock for the Tensor Cores.
  double dram_gbps;
};

constexpr std::array kProducts{
    Product{"Tesla T4", kTuring, 40, 1590, 1590, 320},
    Product{"NVIDIA A100-SXM4-80GB", kAmpere, 108, 1410, 1410, 2039},
    Product{"NVIDIA GeForce RTX 3090", kAmpereGeForce, 82, 1695, 1695, 936},
    Product{"NVIDIA GeForce RTX 4060", kAdaGeForce, 24, 2460, 2460, 272},
    Product{"NVIDIA GeForce RTX 4090", kAdaGeForce, 128, 2520, 2520, 1008},
    // A laptop's maker sets its clock. These are the highest that NVIDIA lists.
    Product{"NVIDIA GeForce RTX 4050 Laptop GPU", kAdaGeForce, 20, 2370, 2370, 192},
    Product{"NVIDIA GeForce RTX 4060 Laptop GPU", kAdaGeForce, 24, 2370, 2370, 256},
    Product{"NVIDIA GeForce RTX 4070 Laptop GPU", kAdaGeForce, 36, 2175, 2175, 256},
    Product{"NVIDIA GeForce RTX 4080 Laptop GPU", kAdaGeForce, 58, 2280, 2280, 432},
    Product{"NVIDIA GeForce RTX 4090 Laptop GPU", kAdaGeForce, 76, 2040, 2040, 576},
    Product{"NVIDIA L4", kAda, 58, 2040, 2040, 300},
    Product{"NVIDIA H100 80GB HBM3", kHopper, 132, 1980, 1830, 3350},
    Product{"NVIDIA H100 PCIe", kHopper, 114, 1755, 1620, 2000},
    Product{"NVIDIA H200", kHopper, 132, 1980, 1830, 4800},
    Product{"NVIDIA B200", kBlackwell, 148, 1980, 1856, 7700},
    Product{"NVIDIA GeForce RTX 5090", kBlackwellGeForce, 170, 2407, 2407, 1792},
};

/// No library runs these two, and their rates follow from those of the instructions they use.
void add_derived(Peaks& peaks, const DeviceInfo& device) {
  const auto derive = [&](Unit unit, Unit from, double factor) {
    const auto known = peaks.compute.find(from);
    if (known == peaks.compute.end() || std::ranges::count(device.units, unit) == 0) return;
    Peak peak = known->second;
    peak.tflops *= factor;
    peaks.compute.try_emplace(unit, peak);
  };
  derive(Unit::tensor_split, Unit::tensor_fp16, 1.0 / 3);
  derive(Unit::tensor_sparse, Unit::tensor_bf16, 2);
}

}  // namespace

std::optional<Peaks> datasheet_peaks(const DeviceInfo& device) {
  std::string_view name = device.name;
  if (name.ends_with(kLimitedMark)) name.remove_suffix(kLimitedMark.size());
  const auto* product = std::ranges::find(kProducts, name, &Product::name);
  if (product == kProducts.end() || product->design.capability != device.capability ||
      product->sms != device.cores) {
    return std::nullopt;
  }
  Peaks peaks{.dram_gbps = product->dram_gbps};
  const auto add = [&](Unit unit, int fmas) {
    if (fmas == 0) return;
    const double mhz = is_tensor(unit) ? product->tensor_mhz : product->mhz;
    peaks.compute[unit] = {.tflops = 2 * mhz * fmas * product->sms / 1e6, .mhz = mhz};
  };
  add(Unit::fp32, product->design.fp32);
  add(Unit::fp16, product->design.fp16);
  add(Unit::tensor_tf32, product->design.tensor_tf32);
  add(Unit::tensor_fp16, product->design.tensor_fp16);
  add(Unit::tensor_bf16, product->design.tensor_bf16);
  add(Unit::tensor_fp8, product->design.tensor_fp8);
  add(Unit::tensor_int8, product->design.tensor_int8);
  add(Unit::tensor_acc16, product->design.tensor_acc16);
  add(Unit::tensor_fp4, product->design.tensor_fp4);
  add_derived(peaks, device);
  return peaks;
}

Peaks choose_peaks(const DeviceInfo& device, const Peaks& ceilings) {
  Peaks peaks =
      datasheet_peaks(device).value_or(Peaks{.measured = true, .dram_gbps = ceilings.dram_gbps});
  if (!peaks.measured && ceilings.compute.contains(Unit::fp32)) {
    // Where the driver tells no clock, the rate of the FMA loop shows the least that it was.
    const Peak listed = peaks.compute.at(Unit::fp32);
    const Peak& seen = ceilings.compute.at(Unit::fp32);
    follow_clock(peaks,
                 std::max(seen.mhz.value_or(0), listed.mhz.value() * seen.tflops / listed.tflops));
  }
  for (const auto& [unit, ceiling] : ceilings.compute) {
    peaks.compute.try_emplace(unit, Peak{.tflops = ceiling.tflops, .measured = true});
  }
  add_derived(peaks, device);
  peaks.launch_us = ceilings.launch_us;
  return peaks;
}

void follow_clock(Peaks& peaks, double mhz) {
  const auto fp32 = peaks.compute.find(Unit::fp32);
  if (peaks.measured || fp32 == peaks.compute.end()) return;
  const double listed = fp32->second.mhz.value_or(0);
  // Clocks move in steps of 15 MHz, and datasheets round them.
  if (listed <= 0 || mhz < listed + 10) return;
  for (auto& [unit, peak] : peaks.compute) {
    if (!peak.mhz) continue;
    peak.tflops *= mhz / listed;
    *peak.mhz *= mhz / listed;
  }
}

bool has_faster_fp16_sums(const DeviceInfo& device) {
  return device.name.find("GeForce") != std::string::npos &&
         std::ranges::count(device.units, Unit::tensor_acc16) > 0;
}

std::int64_t side_for_ceiling(double tflops, std::int64_t longest) {
  constexpr double kMostSeconds = 0.02;
  std::int64_t side = longest;
  while (side > kLeastCeilingSide && 2 * std::pow(side, 3) > kMostSeconds * tflops * 1e12)
    side /= 2;
  return side;
}

std::optional<std::string> outlasts_watchdog(const DeviceInfo& device, const Peaks& peaks,
                                             Unit unit, double flops, double share) {
  const auto peak = peaks.compute.find(unit);
  if (!device.watchdog_seconds || peak == peaks.compute.end()) return std::nullopt;
  const double seconds = flops / (share * peak->second.tflops * 1e12);
  if (seconds <= *device.watchdog_seconds) return std::nullopt;
  return fmt::format(
      "one launch in {} may take {:.1f} s, and a GPU that drives a display is reset after {:g} s",
      name_of(unit), seconds, *device.watchdog_seconds);
}

}  // namespace gemmscope
