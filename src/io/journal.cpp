// The file is a row of records. Each is its length, its Kind, and its values as they are in memory.

#include "io/journal.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>
#include <stdexcept>
#include <type_traits>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

enum class Kind : std::uint8_t { start, group, warning };

template <typename T, typename Wanted>
concept Is = std::is_same_v<std::remove_const_t<T>, Wanted>;

// These bindings stop compiling when a type gains a member, so that none can be left out.
void each_member(Is<Result> auto& row, auto& archive) {
  auto& [case_name, size, precision, kernel, vendor, status, reason, label, unit, m, n, k, flops,
         least_bytes, samples, call_us, cast_us, trip, energy, heat, sm_mhz, throttle_reasons, mse,
         rel_error, kernel_error, max_abs_error, prune_error, losses, predictions, phases,
         solution] = row;
  archive(case_name, size, precision, kernel, vendor, status, reason, label, unit, m, n, k, flops,
          least_bytes, samples, call_us, cast_us, trip, energy, heat, sm_mhz, throttle_reasons, mse,
          rel_error, kernel_error, max_abs_error, prune_error, losses, predictions, phases,
          solution);
}

void each_member(Is<Heat> auto& heat, auto& archive) {
  auto& [burst_us, trace] = heat;
  archive(burst_us, trace);
}

void each_member(Is<Peaks> auto& peaks, auto& archive) {
  auto& [measured, compute, dram_gbps, launch_us] = peaks;
  archive(measured, compute, dram_gbps, launch_us);
}

// These hold a bool or an optional, which not every pattern of bytes is. Other plain records are
// copied whole.
void each_member(Is<Peak> auto& peak, auto& archive) {
  auto& [tflops, mhz, measured] = peak;
  archive(tflops, mhz, measured);
}

void each_member(Is<Energy> auto& energy, auto& archive) {
  auto& [joules, watts, sampled_watts, meter_overhead, cast_joules] = energy;
  archive(joules, watts, sampled_watts, meter_overhead, cast_joules);
}

void each_member(Is<Moment> auto& moment, auto& archive) {
  auto& [seconds, call_us, sm_mhz, watts, celsius] = moment;
  archive(seconds, call_us, sm_mhz, watts, celsius);
}

void each_member(Is<StepPhases> auto& phases, auto& archive) {
  auto& [forward_us, backward_us, gradient_us, adam_us, peak_bytes] = phases;
  archive(forward_us, backward_us, gradient_us, adam_us, peak_bytes);
}

void each_member(Is<Solution> auto& solution, auto& archive) {
  auto& [iterations, backward, forward, prediction, prepare, factor, refine, bytes] = solution;
  archive(iterations, backward, forward, prediction, prepare, factor, refine, bytes);
}

void each_member(Is<Run> auto& start, auto& archive) {
  archive(start.peaks, start.ceilings, start.context, start.idle_watts);
}

void require_intact(bool holds) {
  if (!holds) throw InputError("the journal of this study is damaged");
}

bool is_known(Kind kind) { return kind <= Kind::warning; }
bool is_known(Status status) { return status <= Status::accuracy_only; }
bool is_known(Unit unit) {
  try {
    return !name_of(unit).empty();
  } catch (const std::out_of_range&) {
    return false;
  }
}

struct Writer {
  std::string bytes;

  template <typename... Values>
  Writer& operator()(const Values&... values) {
    (put(values), ...);
    return *this;
  }

  template <typename T>
  void put(const T& value) {
    if constexpr (std::ranges::range<T>) {
      put(value.size());
      for (const auto& element : value) put(element);
    } else if constexpr (requires { value.first; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (requires { each_member(value, *this); }) {
      each_member(value, *this);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
};

struct Reader {
  std::string_view bytes;

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  template <typename T>
  void get(T& value) {
    if constexpr (requires { typename T::mapped_type; }) {
      for (auto count = next<std::size_t>(); count > 0; --count) {
        get(value[next<typename T::key_type>()]);
      }
    } else if constexpr (std::ranges::range<T>) {
      for (auto count = next<std::size_t>(); count > 0; --count) {
        value.push_back(next<typename T::value_type>());
      }
    } else if constexpr (requires { value.has_value(); }) {
      if (next<bool>()) value = next<typename T::value_type>();
    } else if constexpr (requires { each_member(value, *this); }) {
      each_member(value, *this);
    } else if constexpr (std::is_same_v<T, bool>) {
      const auto byte = next<std::uint8_t>();
      require_intact(byte <= 1);
      value = byte == 1;
    } else {
      require_intact(bytes.size() >= sizeof value);
      bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
      bytes.remove_prefix(sizeof value);
      if constexpr (std::is_enum_v<T>) require_intact(is_known(value));
    }
  }
};

}  // namespace

Journal::Journal(std::filesystem::path path) : path_(std::move(path)) {
  std::ostringstream file;
  file << std::ifstream(path_, std::ios::binary).rdbuf();
  const std::string contents = std::move(file).str();
  std::string_view rest = contents;
  while (rest.size() >= sizeof(std::size_t)) {
    Reader reader{rest};
    const auto length = reader.next<std::size_t>();
    if (length > reader.bytes.size()) break;
    take(reader.bytes.substr(0, length));
    rest = reader.bytes.substr(length);
  }
  if (!rest.empty()) std::filesystem::resize_file(path_, contents.size() - rest.size());
}

void Journal::add_start(const Run& run) { append(Writer()(Kind::start, run).bytes); }

void Journal::add_group(std::span<const Result> rows) { append(Writer()(Kind::group, rows).bytes); }

bool Journal::add_warning(std::string_view message) {
  if (warnings_.contains(std::string(message))) return false;
  append(Writer()(Kind::warning, message).bytes);
  return true;
}

void Journal::restore_start(Run& run) const {
  if (!start_) return;
  run.peaks = start_->peaks;
  run.ceilings = start_->ceilings;
  run.context.insert(start_->context.begin(), start_->context.end());
  run.idle_watts = start_->idle_watts;
}

void Journal::append(const std::string& record) {
  std::ofstream file(path_, std::ios::binary | std::ios::app);
  file << Writer()(record.size()).bytes << record << std::flush;
  if (!file) throw InputError(fmt::format("cannot write '{}'", path_.string()));
  take(record);
}

void Journal::take(std::string_view record) {
  Reader reader{record};
  switch (reader.next<Kind>()) {
    case Kind::start:
      start_ = reader.next<Run>();
      break;
    case Kind::group:
      reader(rows_);
      break;
    case Kind::warning:
      warnings_.insert(reader.next<std::string>());
      break;
  }
}

}  // namespace gemmscope
