#pragma once

#include <memory>

#include "core/link.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {

/// The link of the GPU in use, whose Device::stream() is `stream`.
std::unique_ptr<Link> make_link(OwnedStream stream);

}  // namespace gemmscope::cuda
