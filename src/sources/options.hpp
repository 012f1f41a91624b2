#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gemmscope {

/// How a model's layers become GEMMs. Shape lists and logs hold GEMMs already, and ignore these.
struct SourceOptions {
  std::vector<std::int64_t> tokens;  ///< Empty for the default: one token, and 2048.
  bool train = false;
  std::optional<std::int64_t> lora;  ///< The adapters' rank. It implies `train`.
};

}  // namespace gemmscope
