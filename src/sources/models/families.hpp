#pragma once

// The architectures that are understood. Keys that look alike say too little: a model with Llama's
// keys may have no gate, or layers of another kind.

#include <cstdint>
#include <string_view>

#include "sources/models/transformer.hpp"

namespace gemmscope::sources {

/// Which layers have experts, and which keys say so.
enum class Routing : std::uint8_t {
  none,
  every_layer,
  qwen,  ///< Every `decoder_sparse_step`th layer, but for `mlp_only_layers`.
  glm,   ///< All after `first_k_dense_replace`.
};

struct Family {
  std::string_view model_types;  ///< With a space between them.
  Mlp mlp = Mlp::gated;
  bool fused_qkv = false;
  Routing routing = Routing::none;
  /// Keys that must be there. Without them transformers takes a number of its own for this family,
  /// and not the one that follows from the other keys.
  std::string_view needs;
  /// Those numbers, as JSON, for a family whose published files rely on them.
  std::string_view defaults = "{}";
};

/// Null if it is not understood. Case and punctuation do not count.
const Family* family_of(std::string_view model_type);

}  // namespace gemmscope::sources
