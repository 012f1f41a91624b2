#include "core/problem.hpp"

namespace gemmscope {
namespace {

// Products of sides can pass 2^63.
double area(std::int64_t rows, std::int64_t columns) {
  return static_cast<double>(rows) * static_cast<double>(columns);
}

}  // namespace

double Problem::flops() const { return 2 * area(m, n) * static_cast<double>(k); }

double Problem::least_bytes() const {
  const double bias = epilogue == Epilogue::none ? 0 : area(n, sizeof(float));
  return ((area(m, k) + area(n, k)) * static_cast<double>(size_of(precision->operand))) +
         (area(m, n) * static_cast<double>(size_of(output))) + bias;
}

}  // namespace gemmscope
