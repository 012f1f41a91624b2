#include "verify/plugins/fresh_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/numeric/hash.hpp"
#include "core/numeric/numbers.hpp"

namespace gemmscope {
namespace {

constexpr int kChanges = 8;
/// Every type holds it, and it dwarfs the values that it replaces.
constexpr float kLargeValue = 112;
/// How many times as long the quickest call on fresh inputs may take as the quickest repeat.
constexpr double kMostFreshCost = 2;

/// One number in device memory.
class Cell {
 public:
  Cell(Device& device, const void* matrix, Type type, std::size_t place)
      : device_(&device),
        address_(static_cast<std::byte*>(const_cast<void*>(matrix)) + (place * size_of(type))),
        type_(type) {}

  [[nodiscard]] double read() const {
    std::int64_t bits = 0;
    device_->download(&bits, address_, size_of(type_));
    if (type_ == Type::i32) return static_cast<std::int32_t>(bits);
    float value = 0;
    decode(&bits, type_, {&value, 1});
    return value;
  }

  void write(float value) const {
    std::int64_t bits = 0;
    encode({&value, 1}, type_, &bits);
    device_->upload(address_, &bits, size_of(type_));
  }

 private:
  Device* device_;
  std::byte* address_;
  Type type_;
};

/// An element of Y, and the two factors of one of its products.
struct Term {
  Cell x;
  Cell w;
  Cell y;
};

Term draw_term(const OperandPool& pool, std::uint64_t key) {
  const Problem& problem = pool.layers().front();
  const Operands& operands = pool.sets(0).front();
  const auto below = [&](std::int64_t size, std::uint64_t axis) {
    return static_cast<std::int64_t>(split_mix(key, axis) % static_cast<std::uint64_t>(size));
  };
  const std::int64_t row = below(problem.m, 0);
  const std::int64_t column = below(problem.n, 1);
  const std::int64_t depth = below(problem.k, 2);
  Device& device = pool.device();
  return {{device, operands.x, problem.x.type, elements(row, problem.k) + depth},
          {device, operands.w, problem.w.type, elements(column, problem.k) + depth},
          {device, operands.y, problem.y.type, elements(row, problem.n) + column}};
}

Fault change_elements(const OperandPool& pool, const Burst& once) {
  double fresh = std::numeric_limits<double>::infinity();
  double repeated = fresh;
  once();
  for (int change = 0; change < kChanges; ++change) {
    const Term term = draw_term(pool, change);
    // A zero in W may be one that 2:4 pruning needs.
    const bool in_w = change % 2 == 1 && term.w.read() != 0;
    const Cell& changed = in_w ? term.w : term.x;
    const double before = term.y.read();
    const double old_value = changed.read();
    const float new_value = old_value < 0 ? kLargeValue : -kLargeValue;
    const double step = std::abs((new_value - old_value) * (in_w ? term.x : term.w).read());
    changed.write(new_value);
    fresh = std::min(fresh, once());
    // A smaller step could be lost in Y's rounding.
    if (step > std::abs(before) / 32 && std::abs(term.y.read() - before) < step / 2) {
      return fmt::format("it leaves stale output: an element of {} changed, and Y did not follow",
                         in_w ? "W" : "X");
    }
    repeated = std::min(repeated, once());
  }
  if (fresh <= kMostFreshCost * repeated) return std::nullopt;
  return fmt::format("it remembers results: a call on new inputs takes {:.1f} times as long",
                     fresh / repeated);
}

}  // namespace

Fault check_on_fresh_inputs(OperandPool& pool, const Burst& once) {
  const Fault fault = change_elements(pool, once);
  pool.repair_inputs();
  return fault;
}

}  // namespace gemmscope
