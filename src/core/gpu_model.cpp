#include "core/gpu_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

/// These Turing cards report 7.5 like the rest.
bool lacks_tensor_cores(const std::string& name) {
  constexpr std::array kFamilies{"GTX 16", "MX450", "MX550",  " T400",  " T500",
                                 " T550",  " T600", " T1000", " T1200", " T2000"};
  return std::ranges::any_of(
      kFamilies, [&](const char* family) { return name.find(family) != std::string::npos; });
}

/// Takes a number, and then `separator`, off the front of `text`. Returns -1 if they are not there.
int take_number(std::string_view& text, std::string_view separator) {
  int number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  if (!text.starts_with(separator)) return -1;
  text.remove_prefix(separator.size());
  return number;
}

}  // namespace

std::vector<Unit> units_of(const DeviceInfo& gpu) {
  std::vector<Unit> units{Unit::fp64, Unit::fp32, Unit::fp16, Unit::int8};
  if (gpu.capability < 80 && lacks_tensor_cores(gpu.name)) return units;
  units.insert(units.end(), {Unit::tensor_fp16, Unit::tensor_acc16, Unit::tensor_int8});
  if (gpu.capability >= 80) {
    units.insert(units.end(),
                 {Unit::tensor_tf32, Unit::tensor_bf16, Unit::tensor_split, Unit::tensor_sparse});
  }
  if (gpu.capability >= 89) units.push_back(Unit::tensor_fp8);
  if (gpu.capability >= 100) units.push_back(Unit::tensor_fp4);
  return units;
}

DeviceInfo limited(DeviceInfo gpu, std::string_view limits) {
  std::string_view rest = limits;
  const int major = take_number(rest, ".");
  const int minor = take_number(rest, ",");
  const int sms = take_number(rest, ",");
  const int shared_kib = take_number(rest, ",");
  const int memory_gib = take_number(rest, "");
  const int capability = (10 * std::clamp(major, 0, 99)) + std::clamp(minor, 0, 9);
  if (!rest.empty() || minor < 0 || minor > 9 || capability < 75 || sms < 1 || shared_kib < 64 ||
      memory_gib < 1) {
    throw InputError(fmt::format(
        "{}='{}' must be a capability from 7.5, SMs, KiB of shared memory from 64 and GiB of "
        "memory, as in 8.9,24,99,8",
        kGpuLimitsVariable, limits));
  }
  gpu.name += kLimitedMark;
  gpu.capability = std::min(gpu.capability, capability);
  gpu.instruction_set = fmt::format("sm_{}", gpu.capability);
  gpu.cores = std::min(gpu.cores, sms);
  gpu.shared_bytes_per_block =
      std::min(gpu.shared_bytes_per_block, static_cast<std::size_t>(shared_kib) << 10U);
  gpu.memory_bytes = std::min(gpu.memory_bytes, static_cast<std::size_t>(memory_gib) << 30U);
  gpu.units = units_of(gpu);
  return gpu;
}

}  // namespace gemmscope
