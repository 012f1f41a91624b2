#include "core/results/run.hpp"

#include "core/numeric/statistics.hpp"

namespace gemmscope {

RangeErrors& RangeErrors::operator+=(const RangeErrors& other) {
  values += other.values;
  overflows += other.overflows;
  saturations += other.saturations;
  flushes += other.flushes;
  return *this;
}

std::string Row::name() const { return group_name() + '/' + precision + '/' + kernel; }

std::string_view name_of(Goal goal) { return goal == Goal::time ? "time" : "energy"; }

double Row::time_us() const {
  std::vector<double> times;
  times.reserve(samples.size());
  for (const Sample& sample : samples) times.push_back(sample.device_us);
  return median(times);
}

}  // namespace gemmscope
