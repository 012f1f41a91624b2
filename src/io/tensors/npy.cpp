#include "io/tensors/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "core/numeric/numbers.hpp"
#include "io/tensors/npy_header.hpp"
#include "io/tensors/tensor_file.hpp"
#include "os/os.hpp"
#include "os/write.hpp"

namespace gemmscope {
namespace {

/// A block of this many columns and rows of a Fortran array stays in the cache while it is turned.
constexpr std::size_t kBlockColumns = 32;
constexpr std::size_t kBlockRows = 4000;
constexpr std::size_t kBlock = kBlockColumns * kBlockRows;

struct Half {
  std::uint16_t bits;
};

template <typename T>
void widen(const std::byte* from, bool swap, std::span<double> to) {
  for (double& value : to) {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), from, sizeof(T));
    from += sizeof(T);
    if (swap) std::ranges::reverse(bytes);
    const auto stored = std::bit_cast<T>(bytes);
    if constexpr (std::is_same_v<T, Half>) {
      float single = 0;
      decode(&stored.bits, Type::f16, {&single, 1});
      value = single;
    } else {
      value = static_cast<double>(stored);
    }
  }
}

struct Element {
  std::string_view code;
  std::size_t bytes;
  void (*convert)(const std::byte* from, bool swap, std::span<double> to);
};

template <typename T>
constexpr Element element(std::string_view code) {
  return {code, sizeof(T), widen<T>};
}

constexpr std::array kElements{
    element<double>("f8"),        element<float>("f4"),         element<Half>("f2"),
    element<std::int64_t>("i8"),  element<std::int32_t>("i4"),  element<std::int16_t>("i2"),
    element<std::int8_t>("i1"),   element<std::uint64_t>("u8"), element<std::uint32_t>("u4"),
    element<std::uint16_t>("u2"), element<std::uint8_t>("u1")};

const Element& element_of(const TensorFile& file, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* found = std::ranges::find(kElements, code, &Element::code);
  if (found != kElements.end()) return *found;
  if (code.starts_with('c')) file.reject("holds complex numbers, and only real ones are read");
  file.reject(fmt::format(
      "holds {}: save it with np.save(FILE, a.astype('float64'))",
      code.starts_with('O')
          ? "Python objects as a pickle, which is not read since it can run code"
          : fmt::format("the type {}, not integers or floats of up to 64 bits", in_quotes(descr))));
}

/// The numbers of a file, in the order that it has them.
class Numbers {
 public:
  Numbers(TensorFile& file, const NpyHeader& header, const Element& type)
      : file_(&file), start_(header.data_start), type_(&type), swap_(header.descr[0] == '>') {}

  void read(std::size_t first, std::span<double> to) {
    bytes_.resize(to.size() * type_->bytes);
    file_->read(start_ + (first * type_->bytes), bytes_);
    type_->convert(bytes_.data(), swap_, to);
  }

 private:
  TensorFile* file_;
  std::size_t start_;
  const Element* type_;
  bool swap_;
  std::vector<std::byte> bytes_;
};

/// Where element number `place` of a Fortran array lies in C order.
std::size_t c_place(std::size_t place, std::span<const std::int64_t> shape) {
  std::size_t turned = 0;
  for (const std::int64_t extent : shape) {
    const auto size = static_cast<std::size_t>(extent);
    turned = (turned * size) + (place % size);
    place /= size;
  }
  return turned;
}

/// The file holds columns: runs along the first axis, one for each place on the other axes.
void read_fortran(Numbers& numbers, NpyArray& array) {
  const auto rows = static_cast<std::size_t>(array.shape.front());
  const std::size_t columns = array.values.size() / rows;
  std::vector<double> block(std::min(kBlock, array.values.size()));
  std::vector<std::size_t> places;
  const std::size_t most_columns = kBlock / std::min(rows, kBlockRows);
  for (std::size_t left = 0; left < columns; left += most_columns) {
    places.resize(std::min(most_columns, columns - left));
    for (std::size_t j = 0; j < places.size(); ++j) {
      places[j] = c_place(left + j, std::span(array.shape).subspan(1));
    }
    for (std::size_t top = 0; top < rows; top += kBlockRows) {
      const std::size_t height = std::min(kBlockRows, rows - top);
      // Whole columns follow one another in the file.
      const std::size_t together = height == rows ? places.size() : 1;
      for (std::size_t j = 0; j < places.size(); j += together) {
        numbers.read(((left + j) * rows) + top,
                     std::span(block).subspan(j * height, together * height));
      }
      for (std::size_t i = 0; i < height; ++i) {
        double* row = &array.values[(top + i) * columns];
        for (std::size_t j = 0; j < places.size(); ++j) row[places[j]] = block[(j * height) + i];
      }
    }
  }
}

template <typename T>
void write_array(const std::filesystem::path& path, std::span<const std::int64_t> shape,
                 std::span<const T> values) {
  if (size_of_array(shape, 1) != values.size()) {
    throw std::invalid_argument("write_npy: the values do not fill the shape");
  }
  // Format 1.0: the magic string, the version and a 16-bit length, then a Python dictionary that
  // is padded so that the data starts at a multiple of 64 bytes.
  constexpr std::size_t kPreamble = 10;
  constexpr std::size_t kAlignment = 64;
  std::string header = fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   sizeof(T), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - ((kPreamble + header.size()) % kAlignment), ' ');
  header += '\n';

  std::string start = "\x93NUMPY";
  start += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  os::replace_file_in_pieces(path,
                             std::array<std::string_view, 3>{start, header, bytes_of(values)});
}

}  // namespace

NpyArray read_npy(const std::filesystem::path& path) {
  TensorFile file(path, "array file");
  const NpyHeader header = read_npy_header(file);
  const Element& type = element_of(file, header.descr);
  const std::optional<std::size_t> bytes = size_of_array(header.shape, type.bytes);
  if (!bytes) {
    file.reject(fmt::format("is inconsistent: no file could hold the shape ({})",
                            fmt::join(header.shape, ", ")));
  }
  file.require_size(header.data_start + *bytes);
  const std::size_t count = *bytes / type.bytes;
  file.require_memory(count * sizeof(double));

  NpyArray array{.shape = header.shape};
  array.values.reserve(count);
  // Turning a Fortran array touches a page for every row.
  os::prefer_large_pages(std::as_writable_bytes(std::span(array.values.data(), count)));
  array.values.resize(count);
  Numbers numbers(file, header, type);
  if (header.fortran_order && array.shape.size() > 1 && count > 0) {
    read_fortran(numbers, array);
    return array;
  }
  for (std::size_t first = 0; first < count; first += kBlock) {
    numbers.read(first, std::span(array.values).subspan(first, std::min(kBlock, count - first)));
  }
  return array;
}

void write_npy(const std::filesystem::path& path, const NpyArray& array) {
  write_array<double>(path, array.shape, array.values);
}

void write_npy(const std::filesystem::path& path, std::span<const float> values, std::size_t rows,
               std::size_t columns) {
  write_array(path, std::array{static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns)},
              values);
}

}  // namespace gemmscope
