// An npy file opens with a magic string, a version, a length and a Python dictionary.

#include "io/tensors/npy_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>

namespace gemmscope {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMostNpyHeaderBytes = std::size_t{1} << 20U;
constexpr std::size_t kMostDimensions = 64;  // As in NumPy.

/// Reads the few Python literals that a header holds.
class Literals {
 public:
  Literals(const TensorFile& file, std::string_view text) : file_(&file), rest_(text) {}

  bool take(std::string_view word) {
    skip_blanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) fail(word);
  }

  /// Calls `item` for each of a list with commas, up to `closing`.
  template <typename Item>
  void items(std::string_view closing, const Item& item) {
    while (!take(closing)) {
      item();
      if (take(",")) continue;
      expect(closing);
      break;
    }
  }

  std::string string() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"' && !take("\"")) fail("a string");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail("the end of a string");
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool flag() {
    if (take("True")) return true;
    if (!take("False")) fail("True or False");
    return false;
  }

  std::int64_t size() {
    skip_blanks();
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error != std::errc{} || number < 0) fail("a size");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    take("L");  // As Python 2 printed a long.
    return number;
  }

  void finish() {
    skip_blanks();
    if (!rest_.empty()) fail("its end");
  }

 private:
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    file_->reject(fmt::format("has a damaged header: {} was expected at {}", wanted,
                              in_quotes(rest_.substr(0, 20))));
  }

  const TensorFile* file_;
  std::string_view rest_;
};

NpyHeader parse_dictionary(const TensorFile& file, std::string_view text) {
  NpyHeader header;
  Literals literals(file, text);
  std::set<std::string> missing{"descr", "fortran_order", "shape"};
  literals.expect("{");
  literals.items("}", [&] {
    const std::string key = literals.string();
    if (missing.erase(key) == 0) {
      file.reject(fmt::format("has a damaged header: {} is unknown or repeated", in_quotes(key)));
    }
    literals.expect(":");
    if (key == "descr") {
      if (literals.take("[")) file.reject("holds a structured array: save one field of it");
      header.descr = literals.string();
    } else if (key == "fortran_order") {
      header.fortran_order = literals.flag();
    } else {
      literals.expect("(");
      literals.items(")", [&] { header.shape.push_back(literals.size()); });
    }
  });
  literals.finish();
  if (!missing.empty()) file.reject(fmt::format("has a damaged header: no {}", *missing.begin()));
  if (header.shape.size() > kMostDimensions) {
    file.reject(fmt::format("has more than {} dimensions", kMostDimensions));
  }
  return header;
}

[[noreturn]] void reject_other_format(const TensorFile& file, std::string_view start) {
  if (is_zip(start)) {
    file.reject(
        "is a zip archive, such as an .npz: save one array with np.save('a.npy', "
        "np.load(FILE)[NAME])");
  }
  if (is_pickle(start)) {
    file.reject(
        "is a Python pickle, which is not read since it can run code: load it in Python, and save "
        "the array with np.save");
  }
  if (is_lfs_pointer(start)) file.reject("is a Git LFS pointer: fetch it with git lfs pull");
  file.reject("is not in NumPy's .npy format: save the array with np.save");
}

}  // namespace

NpyHeader read_npy_header(TensorFile& file) {
  const std::string start = file.text(0, 32);
  if (!start.starts_with(kMagic) && !kMagic.starts_with(start)) reject_other_format(file, start);
  constexpr std::size_t kLengthAt = kMagic.size() + 2;
  constexpr std::string_view kCut = "is truncated: it ends within its header";
  if (start.size() < kLengthAt + 4) file.reject(kCut);
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) {
    file.reject(fmt::format("has version {} of the format, and 1 to 3 are known", version));
  }
  const std::size_t text_at = kLengthAt + (version == 1 ? 2 : 4);
  const std::size_t length = little_endian(start.substr(kLengthAt, text_at - kLengthAt));
  if (length > file.size() - text_at) file.reject(kCut);
  if (length > kMostNpyHeaderBytes) {
    file.reject(fmt::format("has a header of more than {} MiB", kMostNpyHeaderBytes >> 20U));
  }
  NpyHeader header = parse_dictionary(file, file.text(text_at, length));
  header.data_start = text_at + length;
  return header;
}

}  // namespace gemmscope
