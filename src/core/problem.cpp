#include "core/problem.hpp"

#include <fmt/format.h>

namespace gemmscope {
namespace {

// Products of sides can pass 2^63.
double area(std::int64_t rows, std::int64_t columns) {
  return static_cast<double>(rows) * static_cast<double>(columns);
}

std::string strides_of(const Operand& operand, char name) {
  std::string text;
  if (operand.leading_dimension != 0)
    text += fmt::format("_ld{}{}", name, operand.leading_dimension);
  if (operand.batch_stride != 0) text += fmt::format("_stride{}{}", name, operand.batch_stride);
  return text;
}

std::string scales_of(const Operand& operand, char name) {
  return operand.scales == kPerTensor ? "" : fmt::format("-{}{}", name, name_of(operand.scales));
}

}  // namespace

Problem problem_of(const Gemm& gemm, const Precision& precision) {
  const ScaleBlock x_scales = precision.microscaled ? precision.scales : kPerTensor;
  return {.m = gemm.shape.m,
          .n = gemm.shape.n,
          .k = gemm.shape.k,
          .precision = &precision,
          .x = {precision.operand, x_scales, is_x_transposed(gemm.layout)},
          .w = {precision.weight, precision.scales, is_w_transposed(gemm.layout)},
          .y = {precision.output},
          .batch = gemm.batch};
}

Layout Problem::layout() const {
  if (x.transposed) return w.transposed ? Layout::tn : Layout::tt;
  return w.transposed ? Layout::nn : Layout::nt;
}

std::string Problem::key() const {
  std::string text = to_string(gemm());
  if (groups != 1) text += fmt::format("_e{}", groups);
  if (epilogue.bias) text += "_bias";
  text += suffix_of(epilogue.activation);
  text += strides_of(x, 'x') + strides_of(w, 'w') + strides_of(y, 'y');
  if (y.type != precision->output) text += fmt::format("_out{}", name_of(y.type));
  return fmt::format("{}/{}{}{}{}{}", text, precision->name, scales_of(x, 'x'), scales_of(w, 'w'),
                     fast_accum ? "-fastacc" : "", live ? "-live" : "");
}

bool Problem::is_plain() const { return *this == flat(); }

Problem Problem::flat() const {
  Problem plain = *this;
  plain.m = rows();
  plain.batch = plain.groups = 1;
  for (Operand* operand : {&plain.x, &plain.w, &plain.y})
    *operand = {operand->type, operand->scales};
  return plain;
}

double Problem::flops() const { return 2 * area(rows(), n) * static_cast<double>(k); }

double Problem::least_bytes() const {
  const double bias = epilogue.bias ? area(n, sizeof(float)) : 0;
  const double bits = (area(m, k) * bits_of(x.type)) +
                      (area(groups * n, k) * precision->weight_bits()) +
                      (area(m, n) * bits_of(y.type));
  const bool reads_scales = w.scales != kPerTensor && !precision->microscaled;
  const double scales = reads_scales ? area(n, scales_per_row()) * sizeof(float) : 0;
  return (static_cast<double>(batch) * bits / 8) + scales + bias;
}

}  // namespace gemmscope
