#pragma once

#include <map>
#include <string>
#include <vector>

namespace gemmscope {

/// What the process's environment would have done to a study.
struct Environment {
  /// For Run::context: "env_" and a variable's name, to the value that it had.
  std::map<std::string, std::string> context;
  std::vector<std::string> warnings;
};

/// Records and unsets the variables that would let FP32 run as something else, and notes those that
/// make timing unsound. Libraries read them as they start, so call this before opening a device.
Environment clean_environment();

}  // namespace gemmscope
