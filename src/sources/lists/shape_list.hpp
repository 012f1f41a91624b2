#pragma once

#include <string_view>

#include "sources/source.hpp"

namespace gemmscope::sources {

/// Reads a table of shapes from UTF-8 whose lines end in LF. Throws InputError with the line and
/// the cause, for the caller to name the file.
Source read_shape_list(std::string_view text);

}  // namespace gemmscope::sources
