#include "cases/solve/refine.hpp"

#include <optional>

namespace gemmscope {
namespace {

constexpr std::uint64_t kProbeKey = 0x50'52'4F'42'45;
/// The probe's residual must fall to this length. A vector that is uniform in [−1, 1] has a smaller
/// component along a given direction with a chance of at most √2 times this.
constexpr double kProbeResidual = 1e-6;
/// A norm of A says nothing of its small rows, so the scaled system must be solved too. With this
/// slack that takes no further step where the rows are alike.
constexpr double kScaledSlack = 8;
/// The updated residual drifts from the true one, so it aims a little lower.
constexpr double kAim = 0.9;
constexpr int kMostRestarts = 4;
/// The rate of convergence is taken over this many iterations.
constexpr std::size_t kWindow = 8;

/// The iterations that cost about as much as factoring in the next precision and refining there.
/// A count and not a time, so that a system always gets the same answer.
double patience(std::size_t n, std::size_t count) {
  constexpr double kFreeVectors = 16;  // So many are multiplied in the time that A takes to read.
  return 30 +
         static_cast<double>(n) / 500 / std::max(1.0, static_cast<double>(count) / kFreeVectors);
}

/// `gaps` has the least gap so far at each iteration.
bool has_stalled(const Vector& gaps, double patience) {
  if (gaps.size() <= kWindow) return false;
  const double rate = std::log(gaps[gaps.size() - 1 - kWindow] / gaps.back()) / kWindow;
  return std::log(gaps.back() / kAim) > rate * patience ||
         static_cast<double>(gaps.size()) > 3 * patience;
}

/// One run of CG.
class Iteration {
 public:
  Iteration(ScaledMatrix& matrix, Factor& factor, bool last, std::span<SideVectors> columns)
      : matrix_(&matrix), factor_(&factor), last_(last), columns_(columns) {}

  Refined run() {
    for (SideVectors& column : columns_) active_.push_back(&column);
    each([&](SideVectors& column) {
      std::ranges::fill(column.y, 0);
      column.r = column.c;
      restart(column);
    });
    keep_above(1);
    for (int round = 0; round <= kMostRestarts && !active_.empty(); ++round) {
      std::vector<SideVectors*> unconfirmed = active_;
      if (const auto failure = converge()) return ended(*failure);
      std::erase(unconfirmed, &probe());
      active_ = std::move(unconfirmed);
      confirm();
    }
    const auto n = static_cast<std::int64_t>(matrix_->n());
    if (last_) keep_above(error_limit(n) / goal_);
    return ended(active_.empty() ? Ending::solved : Ending::stalled);
  }

 private:
  SideVectors& probe() { return columns_.back(); }

  template <typename Work>
  void each(const Work& work) {
    for_each_vector(active_.size(), matrix_->n(), [&](std::size_t v) { work(*active_[v]); });
  }

  std::vector<ScaledMatrix::Pair> pairs(Vector SideVectors::* from, Vector SideVectors::* to) {
    std::vector<ScaledMatrix::Pair> all;
    all.reserve(active_.size());
    for (SideVectors* column : active_) all.push_back({&(column->*from), &(column->*to)});
    return all;
  }

  void keep_above(double gap) {
    std::erase_if(active_, [&](const SideVectors* column) { return column->gap <= gap; });
  }

  void judge(SideVectors& column) {
    if (&column == &probe()) {
      column.gap = std::sqrt(dot(column.r, column.r)) / kProbeResidual;
      return;
    }
    column.error = matrix_->backward_error(column.r, column.y, column.c);
    const double residual = largest(column.r);
    // The largest element of c is at least 1.
    const double scaled = residual / (matrix_->norm() * largest(column.y) + 1);
    // NaN must win, and std::max returns its first argument if either is that.
    column.gap = std::max(scaled / kScaledSlack, column.error) / goal_;
  }

  void restart(SideVectors& column) {
    column.curvature = 0;
    judge(column);
  }

  /// Each direction is made conjugate to the last one outright, which suits a preconditioner that
  /// rounding keeps from being linear, and makes the length of z irrelevant.
  void step() {
    matrix_->precondition(*factor_, pairs(&SideVectors::r, &SideVectors::z));
    each([](SideVectors& column) {
      if (column.curvature > 0) {
        const double beta = dot(column.z, column.q) / column.curvature;
        for (std::size_t i = 0; i < column.z.size(); ++i) column.z[i] -= beta * column.p[i];
      }
      column.p.swap(column.z);
    });
    matrix_->multiply(pairs(&SideVectors::p, &SideVectors::q));
    each([&](SideVectors& column) {
      column.curvature = dot(column.p, column.q);
      const double alpha = dot(column.p, column.r) / column.curvature;
      for (std::size_t i = 0; i < column.p.size(); ++i) {
        column.y[i] += alpha * column.p[i];
        column.r[i] -= alpha * column.q[i];
      }
      judge(column);
    });
    ++iterations_;
  }

  /// Until the updated residuals are small enough.
  std::optional<Ending> converge() {
    // Below FP64 a wider margin leaves every doubtful matrix for FP64 to decide.
    const double most_condition = 1 / (last_ ? kRoundoff : std::max(goal_, 16 * kRoundoff));
    Vector gaps;
    while (!active_.empty()) {
      step();
      double worst = 0;
      for (const SideVectors* column : active_) {
        if (column->curvature <= 0) return Ending::indefinite;
        if (!std::isfinite(column->gap)) return Ending::stalled;
        worst = std::max(worst, column->gap);
      }
      condition_ = matrix_->norm() * dot(probe().y, probe().y) / dot(probe().y, probe().c);
      if (condition_ >= most_condition) return Ending::singular;
      gaps.push_back(gaps.empty() ? worst : std::min(worst, gaps.back()));
      keep_above(kAim);
      if (!active_.empty() && has_stalled(gaps, patience(matrix_->n(), active_.size()))) {
        return Ending::stalled;
      }
    }
    return std::nullopt;
  }

  /// Takes the true residuals, and keeps the columns whose own is too large.
  void confirm() {
    if (active_.empty()) return;
    matrix_->multiply(pairs(&SideVectors::y, &SideVectors::q));
    each([&](SideVectors& column) {
      std::ranges::transform(column.c, column.q, column.r.begin(), std::minus());
      restart(column);
    });
    keep_above(1);
  }

  [[nodiscard]] Refined ended(Ending ending) const {
    return {ending, iterations_, std::ranges::max_element(columns_, {}, &SideVectors::error)->error,
            condition_};
  }

  ScaledMatrix* matrix_;
  Factor* factor_;
  bool last_;
  std::span<SideVectors> columns_;
  double goal_ = error_goal(static_cast<std::int64_t>(matrix_->n()));
  std::vector<SideVectors*> active_;
  std::int64_t iterations_ = 0;
  double condition_ = 0;
};

}  // namespace

Refiner::Refiner(std::int64_t n, std::int64_t count) {
  const Vector zeros(n);
  columns_.assign(count + 1, {zeros, zeros, zeros, zeros, zeros, zeros});
  columns_.back().c = random_vector(n, kProbeKey);
}

Refined Refiner::run(ScaledMatrix& matrix, Factor& factor, bool last, std::span<const double> b,
                     std::span<double> x) {
  const std::size_t n = matrix.n();
  const std::size_t count = columns_.size() - 1;
  for_each_vector(count, n, [&](std::size_t v) {
    columns_[v].exponent = matrix.scale_rhs(b.subspan(v * n, n), columns_[v].c);
  });
  const Refined refined = Iteration(matrix, factor, last, columns_).run();
  if (refined.ending != Ending::solved) return refined;
  for_each_vector(count, n, [&](std::size_t v) {
    matrix.unscale(columns_[v].y, columns_[v].exponent, x.subspan(v * n, n));
  });
  return refined;
}

}  // namespace gemmscope
