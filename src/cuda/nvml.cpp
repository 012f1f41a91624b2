#include "cuda/nvml.hpp"

#include <array>
#include <utility>

#include "core/os.hpp"

namespace gemmscope::cuda {
namespace {

// The values of nvml.h, which a toolkit need not include.
constexpr int kSuccess = 0;
constexpr int kSmClock = 1;
// Bit 0, "idle", is left out: a GPU is idle after every burst.
constexpr std::array<std::pair<unsigned long long, const char*>, 8> kThrottleReasons{{
    {0x2, "application clocks"},
    {0x4, "power cap"},
    {0x8, "hardware slowdown"},
    {0x10, "sync boost"},
    {0x20, "thermal limit"},
    {0x40, "hardware thermal limit"},
    {0x80, "power brake"},
    {0x100, "display clocks"},
}};

}  // namespace

template <typename... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(os::find_symbol(library_, name));
  return function != nullptr && function(arguments...) == kSuccess;
}

Nvml::Nvml(const std::string& pci_bus_id) : library_(os::load_library("libnvidia-ml.so.1")) {
  if (!call("nvmlInit_v2")) library_ = nullptr;
  // On failure the handle stays null, which every later call refuses.
  call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &card_);
}

Nvml::~Nvml() { call("nvmlShutdown"); }

std::optional<std::string> Nvml::driver_version() const {
  std::array<char, 80> text{};
  if (!call("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size()})) return std::nullopt;
  return text.data();
}

Telemetry Nvml::telemetry() const {
  Telemetry now;
  if (unsigned mhz = 0; call("nvmlDeviceGetClockInfo", card_, kSmClock, &mhz)) now.sm_mhz = mhz;
  if (unsigned long long reasons = 0;
      call("nvmlDeviceGetCurrentClocksEventReasons", card_, &reasons)) {
    for (const auto& [bit, reason] : kThrottleReasons) {
      if ((reasons & bit) != 0) now.throttle_reasons.emplace_back(reason);
    }
  }
  return now;
}

}  // namespace gemmscope::cuda
