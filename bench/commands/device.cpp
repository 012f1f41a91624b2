// gemmscope device: what the device is, and what it can do.

#include <memory>

#include "bench/console.hpp"
#include "bench/options/device_choice.hpp"
#include "bench/run/environment.hpp"
#include "report/device_table.hpp"

namespace gemmscope {

Command device_command() {
  const auto choice = std::make_shared<DeviceChoice>();
  const auto run = [choice](const Arguments& /*arguments*/) {
    for (const std::string& warning : clean_environment().warnings) console::warning(warning);
    const auto [device, fallback_note] = open_device(*choice);
    if (fallback_note) console::note(*fallback_note);
    console::print(format_device(device->info(), device->measure_ceilings(), stdout_style()));
    return Exit::done;
  };
  return {.name = "device",
          .summary = "Show the device's datasheet peaks beside its measured ceilings",
          .options = {device_option(*choice)},
          .run = run};
}

}  // namespace gemmscope
