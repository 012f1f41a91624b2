#include "cpu/rapl.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"

namespace gemmscope::cpu {

Rapl::Rapl(const std::filesystem::path& root) {
  for (const os::EnergyZone& zone : os::energy_zones(root)) {
    // "core" and "uncore" are parts of a package, and "psys" holds the packages.
    if (zone.name.starts_with("package") || zone.name == "dram") counters_.push_back({zone});
  }
}

double Rapl::joules() {
  if (counters_.empty()) throw Unsupported("this system shows no RAPL energy counter");
  for (auto& [zone, last] : counters_) {
    const std::optional<std::size_t> now = os::read_microjoules(zone);
    if (!now) {
      throw Unsupported(fmt::format("cannot read {}, which on most systems only root may",
                                    zone.counter.string()));
    }
    const std::size_t before = last.value_or(*now);
    last = now;
    if (*now < before && zone.range < before) {
      throw Unsupported(
          fmt::format("{} wrapped around at an unknown value", zone.counter.string()));
    }
    microjoules_ += *now >= before ? *now - before : *now + (zone.range - before);
  }
  return static_cast<double>(microjoules_) * 1e-6;
}

}  // namespace gemmscope::cpu
