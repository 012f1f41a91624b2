#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/lists/headings.hpp"
#include "sources/lists/rows.hpp"

namespace gemmscope::sources {

struct UnreadColumn {
  std::size_t place = 0;
  Topic topic = Topic::unknown;
};

struct Columns {
  char separator = ',';
  Cells headings;
  std::array<std::optional<std::size_t>, kRoles> places;  ///< By role.
  std::vector<UnreadColumn> unread;                       ///< From left to right.
  std::string order = "mnk";  ///< Of the numbers in `shape`; b is the batch.
  bool order_is_assumed = false;
  bool lists_kernels = false;  ///< A GEMM has a row for each kernel that ran it, and not each call.
  std::vector<std::string> notes;
  std::string fault;  ///< Why no row can be read by them; empty if one can.

  [[nodiscard]] bool has(Role role) const {
    return places.at(static_cast<std::size_t>(role)).has_value();
  }
  /// Empty if there is no such column, or the row ends before it.
  [[nodiscard]] std::string_view cell(const Cells& row, Role role) const;
  /// In quotes, for a message.
  [[nodiscard]] std::string heading(Role role) const;
};

/// The columns that the next row names, if it names M, N or K. If it lacks one, that is their
/// fault.
std::optional<Columns> header_at(const Rows& rows);

/// The columns of a list with no header, if the next row has three sizes. It may start with a name.
std::optional<Columns> columns_assumed_at(const Rows& rows);

}  // namespace gemmscope::sources
