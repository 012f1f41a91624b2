#include "verify/tolerance.hpp"

#include <algorithm>

#include "core/numeric/numbers.hpp"

namespace gemmscope {
namespace {

constexpr double kFp32Roundoff = 0x1p-24;
constexpr double kFp16Roundoff = 0x1p-11;
constexpr double kFp64Roundoff = 0x1p-53;
/// What an FP8 Tensor Core may cut from each addend, as a share of the largest one.
constexpr double kFp8Step = 0x1p-13;
/// Over this many products of one sign, those cuts can take 3% of the sum.
constexpr double kLongestFp8Drift = 512;

/// The errors of a sum, relative to the size of its partial sums.
struct SumErrors {
  double noise = 0;
  double drift = 0;  ///< If every rounding goes the same way.
};

/// The most products that packed FP16 or an FP8 Tensor Core adds up before its sum moves to FP32.
double chain_of(Unit unit, const Problem& problem) {
  const std::int64_t longest = unit == Unit::fp16 ? kLongestFp16Sum : kGroupColumns;
  return static_cast<double>(std::min(problem.k, longest));
}

SumErrors rates_of(Unit unit, const Problem& problem) {
  const auto k = static_cast<double>(problem.k);
  const double chain = chain_of(unit, problem);
  // FP64 is held to another sum in FP64, which errs as much.
  const double roundoff = unit == Unit::fp64 ? 2 * kFp64Roundoff : kFp32Roundoff;
  SumErrors rates{.noise = roundoff * ((0.5 * std::sqrt(k)) + 2), .drift = roundoff * k};
  switch (unit) {
    case Unit::fp16:
      rates.noise += kFp16Roundoff * ((0.2 * std::sqrt(chain)) + 0.5);
      rates.drift += kFp16Roundoff * chain / 2;
      break;
    case Unit::tensor_tf32:
    case Unit::tensor_fp16:
    case Unit::tensor_bf16:
    case Unit::tensor_sparse:
      // Truncation always shrinks the sum, so its errors add up and do not cancel. Before Hopper a
      // Tensor Core truncates after every 8 products, or 4 in tf32.
      rates.noise += kFp32Roundoff * 0.5 * k / (unit == Unit::tensor_tf32 ? 4 : 8);
      break;
    case Unit::tensor_split:
      // Two halves hold 22 bits of each operand, and the product of the low ones is dropped.
      rates.noise += 0x1p-21;
      break;
    case Unit::tensor_fp8:
      // Here it is each product that shrinks, so errors cancel as far as the products' signs do.
      // Fast accumulation may be noisier, but a sum that has stalled is wrong under any name.
      rates.noise += kFp8Step * ((0.3 * std::sqrt(problem.fast_accum ? k : chain)) + 0.5);
      rates.drift += kFp8Step * (problem.fast_accum ? std::min(k, kLongestFp8Drift) : chain) / 2;
      break;
    case Unit::fp32:
    case Unit::fp64:
    case Unit::int8:
    case Unit::tensor_int8:
      break;
  }
  return rates;
}

/// Whether `type` holds every whole number up to `size`.
bool holds(Type type, double size) { return size * format_of(type).roundoff <= 1; }

/// Whether `unit` loses nothing of whole numbers up to these sizes, if FP32 holds their sums.
bool is_exact_on(Unit unit, const Problem& problem, double x, double w) {
  const double sum = chain_of(unit, problem) * x * w;
  if (unit == Unit::fp16) return holds(Type::f16, sum);
  if (unit == Unit::tensor_fp8) return sum * kFp8Step <= 1;
  return unit != Unit::tensor_split || holds(Type::f16, std::min(x, w));
}

bool is_small_integer(float value) { return value == std::trunc(value) && std::abs(value) <= 256; }

}  // namespace

Tolerance::Tolerance(const Problem& problem, Unit unit, const Profile& x, const Profile& w,
                     std::span<const float> bias, bool against_fp32)
    : output_(problem.y.type), largest_x_(x.largest) {
  const bool biased = problem.epilogue.bias;
  const Format output = format_of(output_);
  // With a bias the sum may be rounded twice: before it is added, and after.
  roundoff_ = output.roundoff * (biased ? 2 + output.roundoff : 1);
  double floor = std::max(output.smallest, against_fp32 ? format_of(Type::f32).smallest : 0);
  const auto k = static_cast<double>(problem.k);
  const SumErrors own = rates_of(unit, problem);
  const SumErrors reference = against_fp32 ? rates_of(Unit::fp32, problem) : SumErrors{};
  noise_ = own.noise + reference.noise;
  // Each scale rounds a product once in the kernel, and once in the reference.
  if (problem.precision->scales_w()) noise_ += 2 * kFp32Roundoff;
  drift_ = own.drift + reference.drift;
  // Below its normal range FP16 rounds to a fixed step.
  if (unit == Unit::fp16) floor += 2 * std::sqrt(k) * format_of(Type::f16).smallest;

  rows_.resize(static_cast<std::size_t>(problem.m));
  for (std::size_t row = 0; row < rows_.size(); ++row) rows_[row].rms = x.row_rms[row];
  columns_.resize(static_cast<std::size_t>(problem.n));
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const double norm = std::sqrt(k) * w.row_rms[column];
    // Weights of random sign add up to within four times their norm.
    const double lean = std::max(0.0, (k * std::abs(w.row_mean[column])) - (4 * norm));
    const float added = biased ? bias[column] : 0;
    columns_[column] = {
        .norm = norm, .lean = lean, .floor = floor + (std::abs(added) * roundoff_), .bias = added};
  }

  const double product = double{x.largest} * w.largest;
  // Half of FP32's range is left for the bias.
  exact_ = x.integers && w.integers && (!biased || std::ranges::all_of(bias, is_small_integer)) &&
           holds(Type::f32, 2 * k * product) && is_exact_on(unit, problem, x.largest, w.largest);
}

bool Tolerance::is_exactly(double got, std::size_t column, double expected) const {
  const auto value = static_cast<float>(expected);
  const float bias = columns_[column].bias;
  return got == round_to(output_, value) ||
         got == round_to(output_, round_to(output_, value - bias) + bias);
}

void Tolerance::carry(const Tolerance& before, Type type) {
  // A kernel may round a hidden value the other way, or not at all. A Tensor Core that is given
  // FP32 for tf32 may truncate it.
  const double rounding = format_of(type).roundoff * (type == Type::tf32 ? 2 : 1.25);
  RowOfW widest;
  for (const RowOfW& column : before.columns_) {
    widest = {.norm = std::max(widest.norm, column.norm),
              .lean = std::max(widest.lean, column.lean),
              .bias = std::max(widest.bias, std::abs(column.bias))};
  }
  exact_ = exact_ && before.exact_ && holds(type, largest_x_ + widest.bias + 1);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const double in = before.rows_[row].rms;
    const double out = rows_[row].rms;
    rows_[row].error = (((in * widest.norm) + out) * before.noise_) +
                       (in * widest.lean * before.drift_) + (out * rounding) +
                       format_of(type).smallest;
  }
}

}  // namespace gemmscope
