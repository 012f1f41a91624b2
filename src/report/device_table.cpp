#include "report/device_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "core/peaks.hpp"
#include "report/names.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

std::string facts(const DeviceInfo& device, const Peaks& ceilings) {
  std::string text;
  const auto add = [&](std::string name, std::string_view value) {
    std::ranges::replace(name, '_', ' ');
    text += wrap(fmt::format("{:17} ", name), value);
  };
  if (!device.uuid.empty()) add("UUID", device.uuid);
  if (device.max_mhz) add("highest clock", fmt::format("{:.0f} MHz", *device.max_mhz));
  if (device.cache_bytes > 0) add("last-level cache", format_bytes(device.cache_bytes));
  if (device.shared_bytes_per_block > 0) {
    add("shared memory", format_bytes(device.shared_bytes_per_block) + " a block");
  }
  if (ceilings.launch_us) add("empty call", format_time(*ceilings.launch_us));
  for (const auto& [name, version] : device.versions) add(name, version);
  return text;
}

/// A rate of 0 is unknown.
Cells rate_cells(std::string_view name, std::string_view unit, const Peak& sheet, double measured) {
  const auto rate = [&](double value) {
    return value > 0 ? fmt::format("{} {:6}", format_number(value, 3, 3), unit)
                     : fmt::format("{} {:6}", kNoFigure, "");
  };
  const bool both = sheet.tflops > 0 && measured > 0;
  return {std::string(name), rate(sheet.tflops),
          sheet.mhz ? fmt::format("{:.0f} MHz", *sheet.mhz) : std::string(kNoFigure),
          rate(measured),
          format_percent(both ? std::optional(100 * measured / sheet.tflops) : std::nullopt)};
}

Peak peak_of(const Peaks& peaks, Unit unit) {
  const auto found = peaks.compute.find(unit);
  return found == peaks.compute.end() ? Peak{} : found->second;
}

}  // namespace

std::string format_device(const DeviceInfo& device, const Peaks& ceilings, Style style) {
  const std::optional<Peaks> known = datasheet_peaks(device);
  const Peaks sheet = known.value_or(Peaks{});
  std::set<Unit> units(device.units.begin(), device.units.end());
  for (const auto& [unit, ceiling] : ceilings.compute) units.insert(unit);

  std::vector<Cells> rows;
  rows.reserve(units.size() + 1);
  for (const Unit unit : units) {
    rows.push_back(
        rate_cells(name_of(unit), "TFLOPS", peak_of(sheet, unit), peak_of(ceilings, unit).tflops));
  }
  rows.push_back(rate_cells("DRAM read", "GB/s", {.tflops = sheet.dram_gbps}, ceilings.dram_gbps));

  const std::string table = format_columns(
      {{"unit", true}, {"datasheet peak"}, {"at clock"}, {"measured ceiling"}, {"share"}}, rows, 3,
      style);
  return style.bold(wrap("", device_title(device))) + facts(device, ceilings) + '\n' + table +
         (known ? "Speed-of-light figures use the datasheet's peak, or else the measured ceiling.\n"
                : "No datasheet is known for this device: speed-of-light figures use the measured "
                  "ceilings.\n");
}

}  // namespace gemmscope
