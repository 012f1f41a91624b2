#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "input_error.hpp"
#include "paths.hpp"
#include "sources/file.hpp"

namespace gemmscope::test {

/// From a file whose name gives no hint of its kind.
inline sources::Source source_of(std::string_view contents) {
  const TempDir folder;
  write_file(folder / "input", contents);
  return sources::read_file(folder / "input");
}

/// Such as "8x16x32_b2_nn bf16 *3", with no precision where none is stated and no count of 1.
inline std::vector<std::string> described(const std::vector<Item>& items) {
  std::vector<std::string> lines;
  for (const Item& item : items) {
    std::string& line = lines.emplace_back(to_string(item.gemm));
    if (item.precision) line += fmt::format(" {}", item.precision->name);
    if (item.calls != 1) line += fmt::format(" *{}", item.calls);
  }
  return lines;
}

inline std::vector<std::string> gemms_in(std::string_view contents) {
  return described(source_of(contents).items);
}

inline std::vector<Item> items_at(const sources::Source& source, std::int64_t tokens) {
  return workloads_of(source, {.tokens = {tokens}}).at(0).items;
}

inline std::int64_t multiply_adds(const std::vector<Item>& items) {
  std::int64_t sum = 0;
  for (const Item& item : items) {
    const auto [m, n, k] = item.gemm.shape;
    sum += m * n * k * item.gemm.batch * item.calls;
  }
  return sum;
}

inline std::int64_t calls_in(const std::vector<Item>& items) {
  std::int64_t sum = 0;
  for (const Item& item : items) sum += item.calls;
  return sum;
}

inline void expect_refusal(std::string_view contents, std::string_view cause) {
  EXPECT_THAT([&] { source_of(contents); }, is_refused_with("/input'", cause))
      << contents.substr(0, 300);
}

}  // namespace gemmscope::test
