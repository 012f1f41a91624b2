#include "cases/solve/scaled.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/host_transfers.hpp"

namespace gemmscope {

ScaledMatrix::ScaledMatrix(Device& device, std::int64_t n, std::int64_t count)
    : device_(&device),
      ops_(&solver_ops(device.info().backend)),
      scale_(n),
      inverse_(n),
      device_scale_(device, scale_.size()),
      in_(device, scale_.size() * count),
      out_(device, scale_.size() * count),
      staging_(device.host_transfers() ? device.host_transfers()->allocate_pinned(in_.bytes())
                                       : device.allocate(in_.bytes())) {
  if (ops_->prepare_mirrored) mirrored_ = ops_->prepare_mirrored(n, device);
}

std::span<double> ScaledMatrix::staged(std::size_t first, std::size_t count) {
  return {reinterpret_cast<double*>(staging_.get()) + first * n(), count * n()};
}

void ScaledMatrix::send(std::size_t count) {
  device_->copy(in_.data(), staging_.get(), staged(0, count).size_bytes());
}

void ScaledMatrix::multiply_staged(std::size_t count, bool magnitudes) {
  send(count);
  if (mirrored_.run && a_.mirrored && count <= kMirroredVectors) {
    mirrored_.run(a_.data, in_.data(), out_.data(), static_cast<int>(count), magnitudes);
  } else if (magnitudes) {
    ops_->multiply_magnitudes(a_, in_.data(), out_.data(), *device_);
  } else {
    ops_->multiply(a_, in_.data(), out_.data(), static_cast<std::int64_t>(count), *device_);
  }
  out_.download(staged(0, count));
}

void ScaledMatrix::survey(const SystemMatrix& a) {
  a_ = a;
  ops_->diagonal(a, out_.data(), *device_);
  out_.download(scale_);
  for (std::size_t i = 0; i < n(); ++i) {
    if (scale_[i] <= 0) {
      throw InputError(fmt::format(
          "the matrix is not positive definite: its diagonal has {} at [{}, {}]", scale_[i], i, i));
    }
    const int exponent = std::ilogb(scale_[i]);
    inverse_[i] = std::ldexp(1, (exponent - (exponent % 2 == 0 ? 0 : 1)) / 2);
    scale_[i] = 1 / inverse_[i];
  }
  device_scale_.upload(scale_);

  // Under this weight a row's sum stays in range.
  const double weight = 1 / largest(inverse_);
  std::ranges::fill(staged(0), weight);
  std::ranges::copy(scale_, staged(1).begin());
  multiply_staged(2, /*magnitudes=*/true);
  given_norm_ = static_cast<long double>(largest(staged(0))) / weight;
  std::ranges::transform(staged(1), scale_, staged(1).begin(), std::multiplies());
  norm_ = largest(staged(1));
}

int ScaledMatrix::scale_rhs(std::span<const double> b, std::span<double> c) const {
  // A long double has the range for any of these products.
  long double most = 0;
  for (std::size_t i = 0; i < n(); ++i) {
    most = std::max(most, std::abs(static_cast<long double>(b[i]) * scale_[i]));
  }
  const int exponent = most > 0 ? std::ilogb(most) : 0;
  const long double down = std::ldexp(1.0L, -exponent);
  for (std::size_t i = 0; i < n(); ++i) c[i] = static_cast<double>(down * b[i] * scale_[i]);
  return exponent;
}

void ScaledMatrix::unscale(std::span<const double> y, int exponent, std::span<double> x) const {
  const long double up = std::ldexp(1.0L, exponent);
  for (std::size_t i = 0; i < n(); ++i) x[i] = static_cast<double>(up * y[i] * scale_[i]);
  if (const double size = largest(x); !std::isnormal(size) && largest(y) > 0) {
    throw InputError(fmt::format("the solution is too {} for FP64: rescale the system",
                                 size > 1 ? "large" : "small"));
  }
}

double ScaledMatrix::backward_error(const Vector& r, const Vector& y, const Vector& c) const {
  double residual = 0;
  double solution = 0;
  double rhs = 0;
  for (std::size_t i = 0; i < n(); ++i) {
    residual = std::max(residual, std::abs(r[i]) * inverse_[i]);
    solution = std::max(solution, std::abs(y[i]) * scale_[i]);
    rhs = std::max(rhs, std::abs(c[i]) * inverse_[i]);
  }
  return residual == 0 ? 0 : static_cast<double>(residual / (given_norm_ * solution + rhs));
}

void ScaledMatrix::multiply(std::span<const Pair> pairs) {
  for_each_vector(pairs.size(), n(), [&](std::size_t v) {
    std::ranges::transform(*pairs[v].from, scale_, staged(v).begin(), std::multiplies());
  });
  multiply_staged(pairs.size(), /*magnitudes=*/false);
  for_each_vector(pairs.size(), n(), [&](std::size_t v) {
    std::ranges::transform(staged(v), scale_, pairs[v].to->begin(), std::multiplies());
  });
}

void ScaledMatrix::precondition(Factor& factor, std::span<const Pair> pairs) {
  for_each_vector(pairs.size(), n(), [&](std::size_t v) {
    int exponent = 0;
    std::frexp(largest(*pairs[v].from), &exponent);
    std::ranges::transform(
        *pairs[v].from, staged(v).begin(),
        [down = std::ldexp(1, -exponent)](double value) { return down * value; });
  });
  send(pairs.size());
  factor.apply(in_.data(), std::ssize(pairs));
  in_.download(staged(0, pairs.size()));
  for_each_vector(pairs.size(), n(),
                  [&](std::size_t v) { std::ranges::copy(staged(v), pairs[v].to->begin()); });
}

}  // namespace gemmscope
