#pragma once

// The epilogue: scales, bias, activation, C, rounding, and stores that stay inside Y.

#include "kernels/common/activation.cuh"
#include "kernels/common/format.cuh"
#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

__device__ inline float bias_of(const EpilogueParams& output, int n) {
  return output.bias != nullptr && n < output.n ? output.bias[n] : 0.0F;
}

/// What a row of X or of W brings to each of its sums.
struct Factor {
  float scale = 1;
  int offset = 0;  ///< X's zero point, or the sum of W's row.
};

template <typename Format>
__device__ Factor factor_at(const float* scales, const int* offsets, int row) {
  if (!Format::kScaled || scales == nullptr) return {};
  return {scales[row], std::is_same_v<typename Format::Sum, int> ? offsets[row] : 0};
}

template <typename Format>
__device__ Factor x_factor(const EpilogueParams& output, int m) {
  return factor_at<Format>(output.scales.x, output.scales.x_zero, m);
}

template <typename Format>
__device__ Factor w_factor(const EpilogueParams& output, int n, int matrix = 0) {
  return factor_at<Format>(output.scales.w, output.scales.w_sum,
                           matrix * output.w_scale_rows + min(n, output.n - 1));
}

/// A sum with its scales and bias. Plain integer sums pass through as bits.
template <typename Format>
__device__ float value_of(const EpilogueParams& output, typename Format::Sum sum, const Factor& x,
                          const Factor& w, float bias) {
  float value = 0;
  if constexpr (std::is_same_v<typename Format::Sum, int>) {
    if (output.raw) return __int_as_float(sum);
    value = static_cast<float>(sum - std::int64_t{x.offset} * w.offset);
  } else {
    value = sum;
  }
  // In this order no step leaves FP32's range unless the result does.
  if constexpr (Format::kScaled) value = value * fminf(x.scale, w.scale) * fmaxf(x.scale, w.scale);
  return value + bias;
}

/// A few neighbours in a row of Y or C, which one access moves.
template <typename Stored, int kCount>
struct alignas(kCount * sizeof(Stored)) StoredRun {
  Stored values[kCount];
};

/// A few neighbours in a row of Y, before they are finished and rounded.
template <int kCount>
struct Unfinished {
  float values[kCount];

  template <typename Function>
  __device__ void apply(const Function& function) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = function(values[i]);
  }

  /// In one access.
  template <typename Stored>
  __device__ void store_all(Stored* y) const {
    StoredRun<Stored, kCount> run;
#pragma unroll
    for (int i = 0; i < kCount; ++i) run.values[i] = values[i];
    *reinterpret_cast<StoredRun<Stored, kCount>*>(y) = run;
  }
};

/// Any epilogue, for the first `count` of the run. `c` may be null.
template <typename Stored, int kCount>
__device__ void finish_run(Unfinished<kCount> run, Activation activation, const Stored* c,
                           Stored* y, int count, bool whole) {
  with_activation(activation, [&](const auto& function) { run.apply(function); });
  if (c != nullptr) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) run.values[i] += i < count ? static_cast<float>(c[i]) : 0;
  }
  if (whole) return run.store_all(y);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i < count) y[i] = run.values[i];
  }
}

template <typename Stored, int kCount>
__device__ __noinline__ void call_finish_run(Unfinished<kCount> run, Activation activation,
                                             const Stored* c, Stored* y, int count, bool whole) {
  finish_run(run, activation, c, y, count, whole);
}

/// A kernel that stores from an unrolled loop would repeat every kind of epilogue dozens of times.
/// It calls a function for all but the usual one.
enum class StoresFrom : std::uint8_t { loop, unrolled_loop };

/// `kCount` neighbouring columns of Y, from a multiple of `kCount` on. A row of them is stored in
/// one access if Y's rows are aligned to that.
template <typename Format, int kCount, StoresFrom kCaller = StoresFrom::loop>
class Columns {
  using Narrow = Format::Narrow;
  using Sum = Format::Sum;

 public:
  __device__ Columns(const EpilogueParams& output, int first, int matrix = 0)
      : output_(output), first_(first), matrix_(matrix), every_row_(x_factor<Format>(output, 0)) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      bias_[i] = bias_of(output, first + i);
      w_[i] = w_factor<Format>(output, first + i, matrix);
    }
  }

  __device__ void store(int m, const Sum* sums) const {
    if (m >= output_.m || first_ >= output_.n) return;
    Unfinished<kCount> run = values_of(m, sums);
    const std::int64_t at = output_.offset_of(matrix_, m, first_);
    if (sizeof(Narrow) == sizeof(float) || output_.wide) {
      store_as<float>(at, run);
    } else {
      store_as<Narrow>(at, run);
    }
  }

  /// Whether there is a C, and `store_with_c` can add it.
  [[nodiscard]] __device__ bool adds_whole_runs() const {
    return output_.c != nullptr && output_.activation == Activation::none &&
           output_.alignment >= kCount && output_.n % kCount == 0;
  }

  /// Stores `kRows` rows that are `kApart` from each other, from `m` on and before `end`. All their
  /// loads of C start first, so they wait for memory once. `read(i, sums)` gives the sums of each.
  template <int kRows, int kApart, typename Read>
  __device__ void store_with_c(int m, int end, const Read& read) const {
    if (first_ >= output_.n) return;
    if (sizeof(Narrow) == sizeof(float) || output_.wide) {
      store_with_c_as<float, kRows, kApart>(m, end, read);
    } else {
      store_with_c_as<Narrow, kRows, kApart>(m, end, read);
    }
  }

 private:
  __device__ Unfinished<kCount> values_of(int m, const Sum* sums) const {
    const Factor x = output_.row_scales
                         ? x_factor<Format>(output_, matrix_ * output_.x_scale_rows + m)
                         : every_row_;
    Unfinished<kCount> run;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      run.values[i] = value_of<Format>(output_, sums[i], x, w_[i], bias_[i]);
    }
    return run;
  }

  template <typename Stored, int kRows, int kApart, typename Read>
  __device__ void store_with_c_as(int m, int end, const Read& read) const {
    using Run = StoredRun<Stored, kCount>;
    const std::int64_t top = output_.offset_of(matrix_, m, first_);
    const auto at = [&](int row) { return top + std::int64_t{row} * kApart * output_.pitch; };
    Run c[kRows] = {};
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (m + row * kApart >= end) continue;
      c[row] = *reinterpret_cast<const Run*>(static_cast<const Stored*>(output_.c) + at(row));
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (m + row * kApart >= end) continue;
      Sum sums[kCount];
      read(row, sums);
      Unfinished<kCount> run = values_of(m + row * kApart, sums);
#pragma unroll
      for (int i = 0; i < kCount; ++i) run.values[i] += static_cast<float>(c[row].values[i]);
      run.store_all(static_cast<Stored*>(output_.y) + at(row));
    }
  }

  template <typename Stored>
  __device__ void store_as(std::int64_t at, Unfinished<kCount>& run) const {
    const int count = output_.n - first_;
    const bool whole = kCount == 1 || (output_.alignment >= kCount && count >= kCount);
    Stored* y = static_cast<Stored*>(output_.y) + at;
    if (whole && output_.usual) [[likely]] {
      if (output_.activation == Activation::relu)
        run.apply([](float value) { return relu(value); });
      return run.store_all(y);
    }
    const Stored* c = output_.c == nullptr ? nullptr : static_cast<const Stored*>(output_.c) + at;
    if constexpr (kCaller == StoresFrom::loop) {
      finish_run(run, output_.activation, c, y, count, whole);
    } else {
      call_finish_run(run, output_.activation, c, y, count, whole);
    }
  }

  const EpilogueParams& output_;
  int first_;
  int matrix_;
  Factor every_row_;
  float bias_[kCount];
  Factor w_[kCount];
};

template <typename Format, StoresFrom kCaller = StoresFrom::loop>
__device__ void store(const EpilogueParams& output, int m, int n, typename Format::Sum sum,
                      int matrix = 0) {
  Columns<Format, 1, kCaller>(output, n, matrix).store(m, &sum);
}

/// Stores the product of row `a` of A and row `b` of B.
template <typename Format, StoresFrom kCaller = StoresFrom::loop>
__device__ void store(const GemmParams& params, int a, int b, typename Format::Sum sum,
                      int matrix) {
  store<Format, kCaller>(params.output, params.w_first ? b : a, params.w_first ? a : b, sum,
                         matrix);
}

}  // namespace gemmscope::gpu
