#pragma once

#include <optional>
#include <string>

#include "core/device_info.hpp"

namespace gemmscope::cuda {

/// Reads a GPU's sensors through the driver's NVML library, which is loaded at run time. It never
/// changes a setting. Without the library, or where a card lacks a sensor, readings are empty.
class Nvml {
 public:
  /// NVML numbers the cards in its own way, so they are matched by their PCI address.
  explicit Nvml(const std::string& pci_bus_id);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  [[nodiscard]] std::optional<std::string> driver_version() const;
  [[nodiscard]] Telemetry telemetry() const;
  [[nodiscard]] Sensors sensors() const;
  /// Those with a compute context on the card, this one included. A container may hide some.
  [[nodiscard]] int processes() const;
  /// Of the whole board, since the driver was loaded. Throws Unsupported with the reason.
  [[nodiscard]] double joules() const;

 private:
  /// Calls the NVML function `name`, and says whether it exists and succeeded.
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  void* library_ = nullptr;
  void* card_ = nullptr;
};

}  // namespace gemmscope::cuda
