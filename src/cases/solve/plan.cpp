#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "core/errors.hpp"
#include "cases/solve/check.hpp"
#include "cases/solve/case.hpp"
#include "cases/gemm/plan.hpp"

namespace gemmscope {
namespace {

std::set<std::int64_t> sizes_of(const RaceOptions& options, Backend backend) {
  if (!options.sizes.empty()) return {options.sizes.begin(), options.sizes.end()};
  if (options.regression) return {backend == Backend::cuda ? 32768 : 4096};
  if (backend == Backend::cuda) return {2048, 4096, 8192, 16384, 32768};
  return {512, 1024, 2048, 4096};
}

/// Whether there is no room for A, a factor of at least a byte an element, and the vectors. A row
/// that needs more than that finds out for itself.
Refusal too_large(std::int64_t n, std::int64_t count, Device& device) {
  constexpr double kCopiesOfVectors = 16;
  const auto side = static_cast<double>(n);
  const double bytes =
      side * (9 * side + kCopiesOfVectors * sizeof(double) * static_cast<double>(count));
  const std::size_t free = device.free_bytes();
  if (bytes <= static_cast<double>(free)) return std::nullopt;
  return fmt::format("does not fit: it needs at least {:.0f} bytes, and {} are free", bytes, free);
}

}  // namespace

std::vector<Type> starting_types(const std::vector<std::string>& names, const DeviceInfo& device) {
  std::vector<Type> known = solver_ops(device.backend).types(device);
  if (names.empty()) return {known.front()};
  known.push_back(Type::f64);
  std::vector<std::string_view> titles(known.size());
  std::ranges::transform(known, titles.begin(), [](Type type) { return name_of(type); });
  for (const std::string& name : names) {
    if (name == kAllPrecisions || std::ranges::count(titles, name) > 0) continue;
    throw InputError(fmt::format("the solver cannot start in '{}' on this device: choose from {}",
                                 name, fmt::join(titles, ", ")));
  }
  std::erase_if(known, [&](Type type) {
    return std::ranges::count(names, name_of(type)) + std::ranges::count(names, kAllPrecisions) ==
           0;
  });
  return known;
}

std::vector<Race> plan_races(const RaceOptions& options, Device& device) {
  const DeviceInfo& info = device.info();
  std::vector<Type> types = starting_types(options.study.precisions, info);
  if (types.back() != Type::f64) types.push_back(Type::f64);
  std::set<double> conditions(options.conditions.begin(), options.conditions.end());
  if (conditions.empty()) conditions = {kDefaultCondition};
  const Filter filter(options.study.filter);

  std::vector<Race> races;
  for (const double condition : conditions) {
    for (const std::int64_t n : sizes_of(options, info.backend)) {
      Race race{.n = n, .condition = condition, .too_large = too_large(n, options.count, device)};
      for (const Type type : types) {
        Row row = solve_row(info, type, type == Type::f64, n, options.count);
        if (conditions.size() > 1) row.size += kConditionMark + condition_text(condition);
        if (filter.passes(row.name())) race.rows.push_back(std::move(row));
      }
      if (!race.rows.empty()) races.push_back(std::move(race));
    }
  }
  if (races.empty()) {
    throw InputError(fmt::format("the filter '{}' selects nothing", options.study.filter));
  }
  if (std::ranges::all_of(races, [](const Race& race) { return race.too_large.has_value(); })) {
    throw InputError(fmt::format("n = {} {}", races.front().n, *races.front().too_large));
  }
  return races;
}

}  // namespace gemmscope
