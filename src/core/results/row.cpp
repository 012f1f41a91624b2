#include "core/results/row.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "core/numeric/statistics.hpp"

namespace gemmscope {

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"ok", "wrong", "skipped", "accuracy-only"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::vector<std::string> Row::name_parts() const {
  return foreign_name.empty() ? std::vector{case_name, size, precision, kernel} : foreign_name;
}

std::string Row::name() const { return fmt::format("{}", fmt::join(name_parts(), "/")); }

double Row::time_us() const {
  std::vector<double> times;
  times.reserve(samples.size());
  for (const Sample& sample : samples) times.push_back(sample.device_us);
  return median(times);
}

std::optional<double> Row::get(MetricName name) const {
  const auto found = metrics.find(name.metric().name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

void Row::set(MetricName name, std::optional<double> value) {
  const std::string key(name.metric().name);
  if (value) {
    metrics[key] = *value;
  } else {
    metrics.erase(key);
  }
}

void Row::reject(Status outcome, std::string why) {
  status = outcome;
  reason = std::move(why);
  samples.clear();
  trace.clear();
  std::erase_if(metrics, [](const auto& metric) {
    return metric.first != "overflows" && metric.first != "saturations" &&
           metric.first != "flushes";
  });
}

}  // namespace gemmscope
