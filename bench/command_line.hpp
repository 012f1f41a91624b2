#pragma once

#include <span>
#include <string>

#include "bench/command.hpp"

namespace gemmscope {

/// Runs the command that `words` name, or the first of `commands` if they name none. Answers --help
/// and --version itself. Throws InputError for bad usage, and passes on what the command throws.
Exit run_command_line(std::span<const std::string> words, std::span<const Command> commands);

}  // namespace gemmscope
