#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sources/rows.hpp"

namespace gemmscope::sources {

/// What a column of a shape list means. `shape` holds M, N and K together.
enum class Role : std::uint8_t { m, n, k, shape, name, batch, precision, calls, layout };

struct Columns {
  char separator = ',';
  std::size_t count = 0;
  std::array<std::optional<std::size_t>, 9> places;  ///< By role.
  std::string order = "mnk";                         ///< Of the numbers in `shape`; b is the batch.
  std::vector<std::string> notes;
  std::string fault;  ///< Why no row can be read by them; empty if one can.

  [[nodiscard]] bool has(Role role) const {
    return places.at(static_cast<std::size_t>(role)).has_value();
  }
  /// Empty if there is no such column, or the row ends before it.
  [[nodiscard]] std::string_view cell(const Cells& row, Role role) const;
};

/// The columns that the next row names, if it names M, N or K. If it lacks one, that is their
/// fault.
std::optional<Columns> header_at(const Rows& rows);

/// The columns of a list with no header, if the next row has three sizes. It may start with a name.
std::optional<Columns> columns_assumed_at(const Rows& rows);

}  // namespace gemmscope::sources
