#pragma once

#include <vector>

#include "bench/command.hpp"
#include "measure/options.hpp"

namespace gemmscope {

/// The options that choose number formats. `options` must outlive them.
std::vector<Option> precision_options(StudyOptions& options);

}  // namespace gemmscope
