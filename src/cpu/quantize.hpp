#pragma once

// Work on narrow numbers. Device documents what each function does.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/numeric/quantized.hpp"
#include "core/shape.hpp"

namespace gemmscope::cpu {

/// Its time is reported, so it runs in the widest vectors and on the threads that the GEMM has.
void quantize(const Quantized& to, const void* from, Type from_type, std::optional<ScaleRule> fit);
void dequantize(float* to, const Quantized& from);
Outliers count_outliers(const float* values, const Quantized& as);
void prune(void* data, Type type, const float* original, std::int64_t rows, std::int64_t columns);
std::vector<std::int32_t> dot_int8(const void* x, const void* w, const Shape& shape);

}  // namespace gemmscope::cpu
