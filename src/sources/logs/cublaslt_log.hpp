#pragma once

#include "sources/lines.hpp"
#include "sources/logs/calls.hpp"

namespace gemmscope::sources {

/// Reads a line that CUBLASLT_LOG_LEVEL wrote. False if it is some other line.
bool read_cublaslt_line(const Line& line, Calls& calls);

}  // namespace gemmscope::sources
