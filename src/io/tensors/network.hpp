#pragma once

// A trained two-layer MLP, and its file: safetensors, as we or PyTorch save it.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gemmscope {

/// logits = relu(x · w1ᵀ + b1) · w2ᵀ + b2, with x = (pixel / 255 − mean) / std.
struct Network {
  std::int64_t features = 0;
  std::int64_t hidden = 0;
  std::int64_t classes = 0;
  std::vector<float> w1;  ///< [hidden, features]
  std::vector<float> b1;  ///< Zeros if the file has none; so is `b2`.
  std::vector<float> w2;  ///< [classes, hidden]
  std::vector<float> b2;
  std::optional<float> mean;  ///< If the file's metadata states it; so is `std`.
  std::optional<float> std;
  std::map<std::string, std::string> notes;  ///< The rest of the metadata.
};

/// Finds, by their shapes, the layers of an MLP with this many inputs. Throws InputError.
Network read_network(const std::filesystem::path& path, std::int64_t features);

/// Replaces `path` in one step, or leaves it alone and throws InputError. The tensors are FP32 and
/// named as those of a module with the linear layers `fc1` and `fc2`.
void write_network(const std::filesystem::path& path, const Network& network);

}  // namespace gemmscope
