#include "bench/run/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <sstream>

#include "bench/version.hpp"
#include "os/os.hpp"
#include "os/process.hpp"

namespace gemmscope {
namespace {

/// Only ever compared with one that the same build made.
std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

std::string digest(std::span<const std::uint8_t> bytes) {
  return digest(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

std::string digest_of_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return digest(contents.view());
}

constexpr const char* kRows = "rows";

}  // namespace

Settings settings_of(const StudyRequest& request, std::span<const std::string> row_names) {
  if (request.out.empty()) return {};
  const StudyOptions& options = request.options;
  const Timing& timing = options.timing;
  const auto text = [](const auto& value) { return value ? fmt::format("{}", *value) : "default"; };
  const auto flag = [](bool on) { return on ? "on" : "off"; };
  return {
      {"build", fmt::format("{} {} {}", version(), commit(), digest_of_file(os::own_command()[0]))},
      {kRows, digest(fmt::format("{}", fmt::join(row_names, "\n")))},
      {"--output-type", options.fp32_output ? "fp32" : "auto"},
      {"--energy", flag(options.energy)},
      {"--benchmark_repetitions", text(timing.repetitions)},
      {"--benchmark_min_time",
       timing.burst_calls ? text(timing.burst_calls) + 'x' : text(timing.burst_seconds)},
      {"--benchmark_min_warmup_time", fmt::format("{}", timing.warmup_seconds)},
      {"--benchmark_enable_random_interleaving", flag(timing.interleave)}};
}

Settings settings_of(const StudyRequest& request, const Plan& plan, const PluginHost* host) {
  if (request.out.empty()) return {};
  Settings settings = settings_of(request, plan.row_names());
  for (const PluginFile& file : request.plugins.files) {
    settings["plug-in " + file.name] = digest_of_file(host->code_of(file));
  }
  if (!plan.mlp) return settings;
  const MlpOptions& mlp = *plan.mlp;
  settings["--mean"] = fmt::format("{}", mlp.mean);
  settings["--std"] = fmt::format("{}", mlp.std);
  settings["data"] = digest(mlp.pixels) + digest(mlp.labels) + digest(mlp.training_pixels);
  // Files are known by their contents, here and in "weights_hash", so they may have moved.
  for (const char* path : {"data_source", "calibration_source", "weights"}) settings[path] = "any";
  settings["--fill"] = name_of(plan.options.fill);
  settings["number of images to calibrate on"] = std::to_string(mlp.calibration_count());
  return settings;
}

Settings settings_of(const Run& run) {
  const DeviceInfo& device = run.device;
  Settings settings = run.context;
  settings.insert(device.versions.begin(), device.versions.end());
  // A CPU has no identity but its machine's.
  settings["device"] = fmt::format("{} with {} cores, {}", device.name, device.cores,
                                   device.uuid.empty() ? os::host_name() : device.uuid);
  return settings;
}

Refusal difference(Settings before, Settings now) {
  std::vector<std::string> names{"device", "build", kRows};
  for (const Settings* settings : {&before, &now}) {
    for (const auto& [name, value] : *settings) names.push_back(name);
  }
  for (const std::string& name : names) {
    const std::string& old_value = before.try_emplace(name, "none").first->second;
    const std::string& new_value = now.try_emplace(name, "none").first->second;
    if (old_value == new_value) continue;
    if (name == kRows) return "other rows are selected";
    return fmt::format("the {} was {}, and is {}", name, old_value, new_value);
  }
  return std::nullopt;
}

}  // namespace gemmscope
