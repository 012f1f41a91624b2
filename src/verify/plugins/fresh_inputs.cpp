#include "verify/plugins/fresh_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"

namespace gemmscope {
namespace {

/// Every type of X holds it, and it dwarfs the values that it replaces.
constexpr float kLargeValue = 112;

/// One number in device memory.
class Cell {
 public:
  /// `index` counts the elements as they lie in memory, and starts again after the last.
  Cell(Device& device, const void* matrix, Type type, const Storage& storage, std::uint64_t index)
      : device_(&device),
        address_(static_cast<std::byte*>(const_cast<void*>(matrix))),
        type_(type) {
    std::int64_t place = 0;
    for (const auto& [size, step] : {std::pair{storage.columns, std::int64_t{1}},
                                     {storage.rows, storage.pitch},
                                     {storage.count, storage.stride}}) {
      place += step * static_cast<std::int64_t>(index % static_cast<std::uint64_t>(size));
      index /= static_cast<std::uint64_t>(size);
    }
    address_ += static_cast<std::size_t>(place) * size_of(type);
  }

  [[nodiscard]] float read() const {
    std::int64_t bits = 0;
    device_->download(&bits, address_, size_of(type_));
    float value = 0;
    decode(&bits, type_, {&value, 1});
    return value;
  }

  void write(float value) const {
    std::int64_t bits = 0;
    encode({&value, 1}, type_, &bits);
    device_->upload(address_, &bits, size_of(type_));
  }

  /// A value that is far from the one that it holds.
  [[nodiscard]] float far_value() const { return read() < 0 ? kLargeValue : -kLargeValue; }

 private:
  Device* device_;
  std::byte* address_;
  Type type_;
};

class FreshInputs {
 public:
  FreshInputs(OperandPool& pool, const TimedCalls& timed)
      : pool_(&pool), timed_(&timed), problem_(&pool.layers().front()) {}

  Fault run(bool reads_w) {
    // An activation can hide a change in a few elements of Y, and an expert may have no rows.
    constexpr std::int64_t kEnoughColumns = 32;
    const bool linear = problem_->epilogue.activation == Activation::none;
    const bool x_shows =
        (linear && !problem_->precision->sparse()) || problem_->y_columns() >= kEnoughColumns;
    const bool w_shows =
        reads_w && linear && problem_->experts == 1 && !problem_->precision->scales_w();
    Fault fault = x_shows ? follows("X") : std::nullopt;
    if (!fault && w_shows) fault = follows("W");
    if (!fault) fault = is_as_quick();
    if (!fault && x_shows) fault = has_range();
    return fault;
  }

 private:
  [[nodiscard]] Cell cell_of(std::string_view operand, std::uint64_t index,
                             std::size_t set = 0) const {
    const Operands& operands = pool_->sets(0)[set];
    const Gemm gemm = problem_->gemm();
    Device& device = pool_->device();
    return operand == "X" ? Cell(device, operands.x, problem_->x.type, gemm.x_storage(), index)
                          : Cell(device, operands.w, problem_->w.type, gemm.w_storage(), index);
  }

  Cell draw(std::string_view operand, std::size_t set = 0) {
    return cell_of(operand, split_mix(0, ++draws_), set);
  }

  [[nodiscard]] std::uint64_t output_of(const Burst& burst, std::size_t set = 0) const {
    burst();
    return pool_->output_checksum(set);
  }

  Fault follows(std::string_view operand) {
    constexpr int kChanges = 8;
    // Sets share copies of Y, so only the last call's is sure to be its own.
    const std::size_t last = pool_->set_of(timed_->calls - 1);
    const std::uint64_t usual = output_of(timed_->burst, last);
    int missed = 0;
    for (int change = 0; change < kChanges; ++change) {
      const Cell cell = draw(operand, last);
      const float value = cell.read();
      // A zero in W may be one that 2:4 pruning needs.
      if (value == 0) continue;
      cell.write(cell.far_value());
      if (output_of(timed_->burst, last) == usual) ++missed;
      cell.write(value);
    }
    // One may be lost in Y's rounding.
    if (missed < kChanges / 2) return std::nullopt;
    return fmt::format("it leaves stale output: an element of {} changed, and Y did not follow",
                       operand);
  }

  /// The least times count, and most pairs must agree, so that only a lasting difference fails.
  Fault is_as_quick() {
    constexpr unsigned kLeastPairs = 8;
    constexpr unsigned kPatientPairs = 32;
    constexpr double kPatienceSeconds = 0.25;
    Device& device = pool_->device();
    const double start = device.now();
    double fresh = std::numeric_limits<double>::infinity();
    double repeated = fresh;
    unsigned slower_when_fresh = 0;
    // The kernel has seen X with one element changed.
    const Cell first_cell = cell_of("X", 0);
    first_cell.write(first_cell.far_value());
    for (unsigned pairs = 1;; ++pairs) {
      // Signs flip in the order of a Gray code, so X never comes back to what it has been.
      const Cell cell = cell_of("X", std::countr_zero(pairs + 1));
      const float value = cell.far_value();
      const auto time_call = [&] {
        cell.write(value);
        return timed_->once();
      };
      const double first = time_call();
      // The next call may still pay for what the first has kept, as when the heap must grow again.
      time_call();
      const double second = time_call();
      fresh = std::min(fresh, first);
      repeated = std::min(repeated, second);
      if (first > 1.1 * second) ++slower_when_fresh;
      // A call by itself also pays for a launch, which a burst hides.
      const bool remembers = fresh > (1.2 * repeated) + 1e-6;
      const bool shirks = fresh > (3 * timed_->seconds) + 50e-6;
      if (pairs >= kLeastPairs && !remembers && !shirks) return std::nullopt;
      if (pairs < kPatientPairs || device.now() - start < kPatienceSeconds) continue;
      if (remembers && 3 * slower_when_fresh >= 2 * pairs) {
        return fmt::format("it remembers results: a call on new inputs takes {:.1f} times as long",
                           fresh / repeated);
      }
      if (!shirks) return std::nullopt;
      return fmt::format(
          "it skips work when it is timed: a checked call takes {:.1f} times as long",
          fresh / timed_->seconds);
    }
  }

  /// FP16 has all the digits of tf32 and of bf16, so only its range gives it away.
  Fault has_range() {
    const Type type = problem_->x.type;
    if ((type != Type::tf32 && type != Type::bf16) || problem_->y.type == Type::f16) {
      return std::nullopt;
    }
    const Cell cell = draw("X");
    cell.write(0x1p20F);
    const std::uint64_t large = output_of(timed_->once);
    cell.write(0x1p22F);
    if (output_of(timed_->once) != large) return std::nullopt;
    return fmt::format("it computes in a lower precision: it lacks the range of {}", name_of(type));
  }

  OperandPool* pool_;
  const TimedCalls* timed_;
  const Problem* problem_;
  std::uint64_t draws_ = 0;
};

}  // namespace

Fault check_on_fresh_inputs(OperandPool& pool, const TimedCalls& timed, bool reads_w) {
  const Fault fault = FreshInputs(pool, timed).run(reads_w);
  pool.repair_inputs();
  return fault;
}

}  // namespace gemmscope
