#pragma once

#include <cstdint>

#include "core/device.hpp"
#include "kernels/common/job.hpp"

namespace gemmscope::gpu {

/// Enqueues a copy of `packed`, whose rows are `row_bytes` apart, with each row filled up with
/// zeros to `packed.chunks` chunks. This is the slow path for a K that breaks the alignment of
/// rows, and it is part of every timed call.
Matrix pad_rows(Matrix packed, std::int64_t row_bytes, void* padded, Stream stream);

}  // namespace gemmscope::gpu
