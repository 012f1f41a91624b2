#include "io/tensors/stl10.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <system_error>
#include <utility>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void reject(const fs::path& file, std::string_view fault) {
  throw InputError(fmt::format("STL-10 file '{}' {}", file.string(), fault));
}

std::size_t size_of_file(const fs::path& file) {
  std::error_code error;
  const std::size_t bytes = fs::file_size(file, error);
  if (error == std::errc::no_such_file_or_directory) {
    reject(file, "is missing: scripts/get-stl10 downloads the data set");
  }
  if (error) reject(file, "cannot be read: " + error.message());
  if (bytes == 0) reject(file, "is empty");
  return bytes;
}

std::vector<std::uint8_t> read_start(const fs::path& file, std::size_t bytes) {
  std::vector<std::uint8_t> contents(bytes);
  std::ifstream in(file, std::ios::binary);
  if (!in.read(reinterpret_cast<char*>(contents.data()), static_cast<std::streamsize>(bytes))) {
    reject(file, "cannot be read: check its permissions");
  }
  return contents;
}

/// The files come from MATLAB, which stores each colour plane column by column.
void transpose_planes(std::span<std::uint8_t> pixels) {
  for (std::size_t plane = 0; plane < pixels.size(); plane += kStl10Side * kStl10Side) {
    for (std::size_t row = 0; row < kStl10Side; ++row) {
      for (std::size_t column = 0; column < row; ++column) {
        std::swap(pixels[plane + (row * kStl10Side) + column],
                  pixels[plane + (column * kStl10Side) + row]);
      }
    }
  }
}

}  // namespace

fs::path stl10_folder(const fs::path& path, std::string_view split) {
  const std::string images = fmt::format("{}_X.bin", split);
  const std::string labels = fmt::format("{}_y.bin", split);
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) {
    if (path.filename() == images || path.filename() == labels) return path.parent_path();
    throw InputError(fmt::format("'{}' is a file: name the folder that holds {} and {}",
                                 path.string(), images, labels));
  }
  const fs::path unpacked = path / "stl10_binary";
  return !fs::exists(path / images, ignored) && fs::is_directory(unpacked, ignored) ? unpacked
                                                                                    : path;
}

Images read_stl10(const fs::path& folder, std::string_view split, std::size_t most) {
  const fs::path image_file = folder / fmt::format("{}_X.bin", split);
  const fs::path label_file = folder / fmt::format("{}_y.bin", split);

  const std::size_t bytes = size_of_file(image_file);
  if (bytes % kStl10Features != 0) {
    reject(image_file, fmt::format("is truncated: {} bytes is no whole number of {}-byte images",
                                   bytes, kStl10Features));
  }
  const std::size_t count = bytes / kStl10Features;
  if (const std::size_t labels = size_of_file(label_file); labels != count) {
    reject(label_file, fmt::format("has {} labels, but {} has {} images: one may be truncated",
                                   labels, image_file.filename().string(), count));
  }

  Images images{.labels = read_start(label_file, count)};
  for (std::size_t image = 0; image < count; ++image) {
    if (const int label = images.labels[image]; label < 1 || label > kStl10Classes) {
      reject(label_file, fmt::format("has the label {} at byte {}: labels run from 1 to {}", label,
                                     image, kStl10Classes));
    }
  }
  images.labels.resize(std::min(count, most));
  images.pixels = read_start(image_file, images.count() * kStl10Features);
  transpose_planes(images.pixels);
  return images;
}

}  // namespace gemmscope
