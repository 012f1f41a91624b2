#include "cases/solve/solver.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/errors.hpp"
#include "core/numeric/numbers.hpp"

namespace gemmscope {
namespace {

constexpr int kShifts = 3;
constexpr double kShiftGrowth = 16;

/// Rounding L errs in random directions, so most matrices need far less than the type's roundoff,
/// and every bit of shift costs iterations. FP32's sums need a little in any type.
double first_shift(Type type) {
  if (type == Type::f64) return 0;
  return std::max(format_of(type).roundoff / 32, 2 * format_of(Type::f32).roundoff);
}

[[noreturn]] void refuse_pivot(std::int64_t row) {
  throw InputError(fmt::format(
      "the matrix is not positive definite: FP64 Cholesky meets a pivot that is not above 0 at "
      "[{0}, {0}]",
      row));
}

/// Microseconds from one lap to the next, each with the device idle.
class Stopwatch {
 public:
  explicit Stopwatch(Device& device) : device_(&device) { lap(); }

  double lap() {
    device_->synchronize();
    const double before = std::exchange(last_, device_->now());
    return 1e6 * (last_ - before);
  }

 private:
  Device* device_;
  double last_ = 0;
};

class MixedSolver final : public Solver {
 public:
  MixedSolver(Device& device, Type first, std::int64_t n, std::int64_t count)
      : device_(&device),
        first_(first),
        n_(n),
        vectors_(count + 1),
        matrix_(device, n, vectors_),
        refiner_(n, count) {}

  Answer solve(const SystemMatrix& a, std::span<const double> b) override {
    use(first_);
    Answer answer{.x = Vector(b.size())};
    Solution& solution = answer.solution;
    Stopwatch watch(*device_);
    matrix_.survey(a);
    solution.prepare_us = watch.lap();
    for (Type type = first_;; type = size_of(type) == 2 ? Type::f32 : Type::f64) {
      use(type);
      solution.extra_bytes =
          std::max(solution.extra_bytes, static_cast<double>(factor_->bytes() + matrix_.bytes()));
      const bool factored = factorize(a, answer.attempts);
      solution.factor_us += watch.lap();
      if (!factored) continue;

      const Refined refined = refiner_.run(matrix_, *factor_, type == Type::f64, b, answer.x);
      solution.refine_us += watch.lap();
      solution.iterations += refined.iterations;
      solution.backward_error = refined.backward_error;
      answer.condition = refined.condition;
      answer.attempts.back().ending = refined.ending;
      answer.attempts.back().iterations = refined.iterations;
      if (refined.ending == Ending::solved || type == Type::f64) break;
    }
    const Ending ending = answer.attempts.back().ending;
    if (ending == Ending::indefinite || ending == Ending::singular) {
      throw InputError(
          "the matrix is not positive definite: it is singular to within FP64's rounding");
    }
    if (ending != Ending::solved) answer.x.clear();
    answer.label = factor_->label();
    return answer;
  }

 private:
  /// Only one factor is alive at a time.
  void use(Type type) {
    if (factor_ && type == type_) return;
    factor_.reset();
    factor_ = solver_ops(device_->info().backend).make_factor(type, n_, vectors_, *device_);
    type_ = type;
  }

  bool factorize(const SystemMatrix& a, std::vector<Attempt>& attempts) {
    double shift = first_shift(type_);
    for (int tried = 0; tried < kShifts; ++tried, shift *= kShiftGrowth) {
      factor_->load(a, matrix_.device_scale(), shift);
      const auto pivot = factor_->factorize();
      attempts.push_back({type_, shift, pivot ? Ending::bad_pivot : Ending::solved});
      if (!pivot) return true;
      if (type_ == Type::f64) refuse_pivot(*pivot);
    }
    return false;
  }

  Device* device_;
  Type first_;
  std::int64_t n_;
  std::int64_t vectors_;  ///< The probe's included.
  ScaledMatrix matrix_;
  Refiner refiner_;
  Type type_ = Type::f64;
  std::unique_ptr<Factor> factor_;
};

class DirectSolver final : public Solver {
 public:
  DirectSolver(Device& device, std::int64_t n, std::int64_t count)
      : device_(&device),
        factor_(solver_ops(device.info().backend).make_factor(Type::f64, n, count, device)),
        ones_(device, Vector(n, 1.0)),
        vectors_(device, static_cast<std::size_t>(n * count)) {}

  Answer solve(const SystemMatrix& a, std::span<const double> b) override {
    Answer answer{.x = Vector(b.size()),
                  .solution = {.extra_bytes = static_cast<double>(factor_->bytes())},
                  .attempts = {Attempt()},
                  .label = factor_->label()};
    factor_->load(a, ones_.data(), 0);
    Stopwatch watch(*device_);
    if (const auto pivot = factor_->factorize()) refuse_pivot(*pivot);
    answer.solution.factor_us = watch.lap();
    vectors_.upload(b);
    factor_->apply(vectors_.data(), std::ssize(b) / a.n);
    vectors_.download(answer.x);
    answer.solution.refine_us = watch.lap();
    return answer;
  }

 private:
  Device* device_;
  std::unique_ptr<Factor> factor_;
  Doubles ones_, vectors_;
};

std::string failure_of(const Attempt& attempt) {
  if (attempt.ending == Ending::bad_pivot) return "met a pivot that is not positive";
  if (attempt.ending == Ending::indefinite) return "met a curvature that is not positive";
  if (attempt.ending == Ending::singular) return "found the matrix nearly singular";
  return fmt::format("stalled after {} iterations", attempt.iterations);
}

}  // namespace

std::string Answer::steps_up() const {
  std::string text;
  for (std::size_t i = 0; i + 1 < attempts.size(); ++i) {
    if (attempts[i].type == attempts[i + 1].type) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ", name_of(attempts[i].type),
                        failure_of(attempts[i]));
  }
  if (text.empty()) return text;
  return fmt::format("{}, so it stepped up to {}", text, name_of(attempts.back().type));
}

std::unique_ptr<Solver> mixed_solver(Device& device, Type first, std::int64_t n,
                                     std::int64_t count) {
  return std::make_unique<MixedSolver>(device, first, n, count);
}

std::unique_ptr<Solver> direct_solver(Device& device, std::int64_t n, std::int64_t count) {
  return std::make_unique<DirectSolver>(device, n, count);
}

}  // namespace gemmscope
