#include "cuda/nvml.hpp"

#include <array>
#include <utility>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope::cuda {
namespace {

// The values of nvml.h, which a toolkit need not include.
constexpr int kSuccess = 0;
constexpr int kSmClock = 1;
constexpr int kDieTemperature = 0;
constexpr unsigned kInstantPower = 186;
constexpr int kUnsignedInt = 1;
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

/// nvmlFieldValue_t. Its value is a union of 8 bytes, with an unsigned int in the first 4.
struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency_us = 0;
  int value_type = 0;
  int status = 0;
  std::array<unsigned, 2> value{};
};
static_assert(sizeof(FieldValue) == 40);

/// nvmlProcessInfo_t.
struct ProcessInfo {
  unsigned pid = 0;
  unsigned long long memory_bytes = 0;
  std::array<unsigned, 2> instance{};
};

/// nvmlTemperature_v1_t. A version holds the size below its number.
struct Temperature {
  unsigned version = sizeof(Temperature) | 1U << 24U;
  int sensor = kDieTemperature;
  int celsius = 0;
};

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

Sensors Nvml::sensors() const {
  Sensors now;
  // On most cards since Ampere, the plain query gives the mean of the last second.
  if (FieldValue power{.field = kInstantPower};
      call("nvmlDeviceGetFieldValues", card_, 1, &power) && power.status == kSuccess &&
      power.value_type == kUnsignedInt) {
    now.watts = power.value[0] * 1e-3;
  } else if (unsigned milliwatts = 0; call("nvmlDeviceGetPowerUsage", card_, &milliwatts)) {
    now.watts = milliwatts * 1e-3;
  }
  // The second is deprecated in favour of the first.
  if (Temperature die; call("nvmlDeviceGetTemperatureV", card_, &die)) {
    now.celsius = die.celsius;
  } else if (unsigned celsius = 0;
             call("nvmlDeviceGetTemperature", card_, kDieTemperature, &celsius)) {
    now.celsius = celsius;
  }
  return now;
}

int Nvml::processes() const {
  std::array<ProcessInfo, 256> found{};
  unsigned count = found.size();
  const bool known = call("nvmlDeviceGetComputeRunningProcesses_v3", card_, &count, found.data());
  return known ? static_cast<int>(count) : 0;
}

double Nvml::joules() const {
  if (library_ == nullptr) throw Unsupported("NVML (libnvidia-ml.so.1) is absent or did not start");
  unsigned long long millijoules = 0;
  if (!call("nvmlDeviceGetTotalEnergyConsumption", card_, &millijoules)) {
    throw Unsupported("NVML gives no energy counter for this GPU");
  }
  return static_cast<double>(millijoules) * 1e-3;
}

}  // namespace gemmscope::cuda
