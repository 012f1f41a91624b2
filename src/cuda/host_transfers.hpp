#pragma once

#include <memory>

#include "core/host_transfers.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {

/// The transfers of the GPU in use, whose Device::stream() is `stream`.
std::unique_ptr<HostTransfers> make_host_transfers(OwnedStream stream);

}  // namespace gemmscope::cuda
