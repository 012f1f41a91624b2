#pragma once

#include <memory>

#include "cases/solve/generate.hpp"
#include "measure/case.hpp"

namespace gemmscope {

/// Each row solves `system`: a vendor's by FP64 Cholesky, and ours starting in its precision.
std::unique_ptr<Fixture> set_up_solves(Device& device, System system);

}  // namespace gemmscope
