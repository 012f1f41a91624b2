#pragma once

#include <string>

#include "core/workload.hpp"
#include "sources/lists/columns.hpp"

namespace gemmscope::sources {

/// The GEMM that a row of a shape list means. Throws InputError if a cell is bad, or if one that is
/// not read would make it another GEMM.
Item item_of(const Cells& row, const Columns& columns);

/// A cell of text, without the apostrophe that keeps a spreadsheet from running it.
std::string text_in(const Cells& row, const Columns& columns, Role role);

}  // namespace gemmscope::sources
