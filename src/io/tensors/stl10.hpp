#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace gemmscope {

inline constexpr std::size_t kStl10Side = 96;
inline constexpr std::size_t kStl10Channels = 3;
inline constexpr std::size_t kStl10Features = kStl10Channels * kStl10Side * kStl10Side;
inline constexpr int kStl10Classes = 10;

/// Labelled images, one after another.
struct Images {
  std::vector<std::uint8_t> pixels;  ///< By image, channel, row and column, as PyTorch has them.
  std::vector<std::uint8_t> labels;  ///< From 1, as in the file.

  [[nodiscard]] std::size_t count() const { return labels.size(); }
};

/// The folder of `split`'s files, from a path to it, to its parent as the official archive unpacks,
/// or to one of those files. Throws InputError for any other file.
std::filesystem::path stl10_folder(const std::filesystem::path& path, std::string_view split);

/// Reads the first `most` images, or all if there are fewer, of `split` ("test" or "train") from
/// STL-10's official binary files in `folder`. Throws InputError that names the file and the fault.
Images read_stl10(const std::filesystem::path& folder, std::string_view split, std::size_t most);

}  // namespace gemmscope
