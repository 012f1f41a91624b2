#pragma once

// What the readers and writers of npy and safetensors files share.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gemmscope {

static_assert(std::endian::native == std::endian::little, "arrays are written as they lie");

/// A file that is read at offsets. Every failure is an InputError that names it.
class TensorFile {
 public:
  /// `kind`, such as "weights file", starts each message.
  TensorFile(const std::filesystem::path& path, std::string_view kind);

  [[nodiscard]] std::size_t size() const { return size_; }
  void read(std::size_t offset, std::span<std::byte> to);
  /// Fewer than `most` bytes where the file ends sooner.
  std::string text(std::size_t offset, std::size_t most);

  /// `fault` reads on from the file's name.
  [[noreturn]] void reject(std::string_view fault) const;
  /// Rejects a file of any other size than its header implies.
  void require_size(std::size_t bytes) const;
  /// Rejects the file if the host cannot spare `bytes` for its numbers.
  void require_memory(std::size_t bytes) const;

 private:
  std::string name_;
  std::size_t size_ = 0;
  std::ifstream in_;
};

// What a file that is not of the expected format may be, by its first bytes.
bool is_zip(std::string_view start);
bool is_pickle(std::string_view start);
bool is_lfs_pointer(std::string_view start);

/// The little-endian number that up to 8 `bytes` hold.
std::size_t little_endian(std::string_view bytes);

/// `each` times every size, none of which is negative. Empty if no file could be so large.
std::optional<std::size_t> size_of_array(std::span<const std::int64_t> shape, std::size_t each);

/// Text from a file, in quotes and of bounded length.
std::string in_quotes(std::string_view text);

template <typename T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace gemmscope
