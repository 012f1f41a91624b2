#pragma once

#include <filesystem>

#include "bench/options/study_options.hpp"

namespace gemmscope {

struct SystemFiles {
  std::filesystem::path matrix;
  std::filesystem::path rhs;
  std::filesystem::path solution;
};

/// Solves the user's system. Nothing is written unless the answer has passed its check.
Exit solve_files(const SystemFiles& files, const StudyRequest& request);

}  // namespace gemmscope
