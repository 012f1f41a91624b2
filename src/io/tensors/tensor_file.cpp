#include "io/tensors/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/errors.hpp"
#include "os/os.hpp"

namespace gemmscope {

TensorFile::TensorFile(const std::filesystem::path& path, std::string_view kind)
    : name_(fmt::format("{} '{}'", kind, path.string())) {
  if (os::is_stream(path)) reject("is a pipe or a device: save it as a file first");
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);
  if (error) reject("cannot be read: " + error.message());
  if (size_ == 0) reject("is empty");
  in_.open(path, std::ios::binary);
  if (!in_) reject("cannot be read: " + std::generic_category().message(errno));
}

void TensorFile::read(std::size_t offset, std::span<std::byte> to) {
  in_.seekg(static_cast<std::streamoff>(offset));
  if (!in_.read(reinterpret_cast<char*>(to.data()), std::ssize(to))) {
    reject(fmt::format("cannot be read from byte {} on", offset));
  }
}

std::string TensorFile::text(std::size_t offset, std::size_t most) {
  std::string bytes(std::min(most, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void TensorFile::reject(std::string_view fault) const {
  throw InputError(fmt::format("{} {}", name_, fault));
}

void TensorFile::require_size(std::size_t bytes) const {
  if (size_ < bytes) {
    reject(fmt::format("is truncated: it has {} bytes, and its header needs {}", size_, bytes));
  }
  if (size_ > bytes) {
    reject(fmt::format("is inconsistent: it has {} bytes, and its header accounts for only {}",
                       size_, bytes));
  }
}

void TensorFile::require_memory(std::size_t bytes) const {
  if (const std::size_t free = os::available_memory_bytes(); free > 0 && bytes > free) {
    reject(
        fmt::format("needs {} MiB of host memory, and {} MiB is free", bytes >> 20U, free >> 20U));
  }
}

bool is_zip(std::string_view start) { return start.starts_with("PK\x03\x04"); }

bool is_pickle(std::string_view start) {
  // From protocol 2 on, a pickle opens with its version. Earlier ones open with a class or a list.
  return (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) ||
         std::ranges::any_of(
             std::initializer_list<std::string_view>{"cnumpy", "ccollect", "ctorch", "(dp", "(lp"},
             [&](std::string_view opening) { return start.starts_with(opening); });
}

bool is_lfs_pointer(std::string_view start) { return start.starts_with("version https://git-lfs"); }

std::size_t little_endian(std::string_view bytes) {
  std::size_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

std::optional<std::size_t> size_of_array(std::span<const std::int64_t> shape, std::size_t each) {
  constexpr std::size_t kMost = std::size_t{1} << 60U;
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::size_t total = each;
  for (const std::int64_t size : shape) {
    if (total > kMost / static_cast<std::size_t>(size)) return std::nullopt;
    total *= static_cast<std::size_t>(size);
  }
  return total;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kMostBytes = 80;
  std::string shown;
  for (const char c : text.substr(0, kMostBytes)) {
    const auto code = static_cast<unsigned char>(c);
    shown += code < ' ' || code > '~' ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return fmt::format("'{}{}'", shown, text.size() > kMostBytes ? "..." : "");
}

}  // namespace gemmscope
