#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "os/os.hpp"

namespace gemmscope::cpu {

/// The energy of all processor packages, and of their DRAM where it has a counter.
class Rapl {
 public:
  explicit Rapl(const std::filesystem::path& root = "/");

  /// Since the first call. A counter wraps around every few minutes under load, so a difference is
  /// right only between calls that are closer than that. Throws Unsupported with the reason.
  double joules();

 private:
  struct Counter {
    os::EnergyZone zone;
    std::optional<std::size_t> last;
  };

  std::vector<Counter> counters_;
  std::size_t microjoules_ = 0;
};

}  // namespace gemmscope::cpu
