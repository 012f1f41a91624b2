#pragma once

// Solvers of symmetric positive definite systems. A is on the device. The right-hand sides and the
// solutions are on the host, one vector after the other.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cases/solve/refine.hpp"

namespace gemmscope {

/// One factorization, and what came of it.
struct Attempt {
  Type type = Type::f64;
  double shift = 0;
  Ending ending = Ending::solved;
  std::int64_t iterations = 0;
};

/// What a solve took.
struct Solution {
  std::int64_t iterations = 0;
  double backward_error = 0;
  double prepare_us = 0;
  double factor_us = 0;
  double refine_us = 0;
  double extra_bytes = 0;  ///< Of device memory, besides A, B and X.
};

struct Answer {
  Vector x;  ///< Empty if even FP64 stalled short of the goal.
  Solution solution;
  double condition = 0;  ///< See Refined.
  std::vector<Attempt> attempts;
  std::string label;  ///< Of the last factor.

  [[nodiscard]] double seconds() const {
    return (solution.prepare_us + solution.factor_us + solution.refine_us) / 1e6;
  }
  [[nodiscard]] bool stepped_up() const { return attempts.front().type != attempts.back().type; }
  /// Such as "fp16 stalled after 9 iterations, so it stepped up to fp32". Empty if it never did.
  [[nodiscard]] std::string steps_up() const;
};

/// It keeps its memory from one solve to the next, and getting that is no part of an answer's time.
class Solver {
 public:
  Solver() = default;
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  virtual ~Solver() = default;

  /// Throws InputError if A is not positive definite in FP64, or the solution is out of its range;
  /// and OutOfMemory or Unsupported if a factor cannot be had.
  virtual Answer solve(const SystemMatrix& a, std::span<const double> b) = 0;
};

/// Factors in `first` and refines to `error_goal`. Where that fails it steps up to f32, then f64.
std::unique_ptr<Solver> mixed_solver(Device& device, Type first, std::int64_t n,
                                     std::int64_t count);

/// The vendor's potrf and potrs, and nothing else. Its copy of A is not timed, and it
/// does not know its backward error.
std::unique_ptr<Solver> direct_solver(Device& device, std::int64_t n, std::int64_t count);

}  // namespace gemmscope
