#pragma once

#include <span>
#include <string>

#include "bench/command.hpp"

namespace gemmscope {

/// All of the program. Prints any error as one line.
Exit run_program(std::span<const std::string> words);

}  // namespace gemmscope
