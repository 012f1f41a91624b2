#include "core/problem.hpp"

namespace gemmscope {
namespace {

// Products of sides can pass 2^63.
double area(std::int64_t rows, std::int64_t columns) {
  return static_cast<double>(rows) * static_cast<double>(columns);
}

}  // namespace

Problem Problem::flat() const {
  Problem plain = *this;
  plain.m = rows();
  plain.batch = 1;
  plain.layout = Layout::nt;
  return plain;
}

double Problem::flops() const { return 2 * area(rows(), n) * static_cast<double>(k); }

double Problem::least_bytes() const {
  const double bias = epilogue == Epilogue::none ? 0 : area(n, sizeof(float));
  // Half of a sparse W is left, with two bits for the place of each number.
  const int w_bits = bits_of(precision->weight);
  const double bits = (area(m, k) * bits_of(precision->operand)) +
                      (area(n, k) * (precision->sparse() ? (w_bits + 2) / 2 : w_bits)) +
                      (area(m, n) * bits_of(output));
  const double scales = scaling == Scaling::tensor ? 0 : area(n, groups()) * sizeof(float);
  return (static_cast<double>(batch) * bits / 8) + scales + bias;
}

}  // namespace gemmscope
