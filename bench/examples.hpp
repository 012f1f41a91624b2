#pragma once

#include <string>
#include <string_view>

namespace gemmscope {

/// The lines under "Examples:" in a command's --help.
std::string examples_of(std::string_view command);

}  // namespace gemmscope
