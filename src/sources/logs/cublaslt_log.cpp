// A record is a line: [time][cublasLt][process][Trace][function] Adesc=[type=R_16F rows=8 ...] ...
// Only Trace records are calls. A field that has its default value is not written.

#include "sources/logs/cublaslt_log.hpp"

#include <fmt/format.h>

#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

constexpr std::string_view kMark = "[cublasLt][";

/// What is in the brackets that `opening` ends with; empty if they never close.
std::string_view group(std::string_view record, std::string_view opening) {
  const std::string_view rest = after(record, opening);
  const std::size_t end = rest.find(']');
  return end == std::string_view::npos ? "" : rest.substr(0, end);
}

std::string_view field(std::string_view fields, std::string_view key) {
  return until(after(fields, key), " ");
}

/// An operand after its transposition.
struct Operand {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool row_major = false;
};

Operand operand_of(std::string_view fields, std::string_view operation) {
  const std::int64_t rows = logged_size(field(fields, "rows="), "rows");
  const std::int64_t columns = logged_size(field(fields, "cols="), "cols");
  const bool row_major = field(fields, "order=").ends_with("ROW");
  if (operation.empty() || operation.ends_with("OP_N")) return {rows, columns, row_major};
  return {columns, rows, !row_major};
}

void read_call(std::string_view record, std::size_t line, Calls& calls) {
  const std::string_view a_fields = group(record, " Adesc=[");
  const std::string_view b_fields = group(record, " Bdesc=[");
  const std::string_view d_fields =
      group(record, has(record, " Ddesc=[") ? " Ddesc=[" : " Cdesc=[");
  const std::string_view modes = group(record, " computeDesc=[");
  if (a_fields.empty() || b_fields.empty() || d_fields.empty() || modes.empty()) {
    calls.leave_out(kIncomplete, line);
    return;
  }
  const Operand a = operand_of(a_fields, field(modes, "transa="));
  const Operand b = operand_of(b_fields, field(modes, "transb="));
  const Operand d = operand_of(d_fields, "");
  if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns) {
    throw InputError(fmt::format("matrices of {}x{} and {}x{} give no product of {}x{}", a.rows,
                                 a.columns, b.rows, b.columns, d.rows, d.columns));
  }
  const std::string_view batch = field(d_fields, "batchCount=");
  BlasCall call{.m = d.rows,
                .n = d.columns,
                .k = a.columns,
                .batch = batch.empty() ? 1 : logged_size(batch, "batchCount"),
                .a_transposed = a.row_major,
                .b_transposed = b.row_major,
                .a_type = field(a_fields, "type="),
                .b_type = field(b_fields, "type="),
                .modes = modes};
  if (d.row_major) {
    // That is the column-major Dᵀ = Bᵀ · Aᵀ.
    std::swap(call.m, call.n);
    std::swap(call.a_type, call.b_type);
    call.a_transposed = !b.row_major;
    call.b_transposed = !a.row_major;
  }
  calls.add(call, line);
}

}  // namespace

bool read_cublaslt_line(const Line& line, Calls& calls) {
  if (!has(line.text, kMark)) return false;
  // Where processes share a file, one's record can start in the middle of another's.
  for (std::string_view rest = line.text; has(rest, kMark);) {
    rest = after(rest, kMark);
    const std::string_view record = rest.substr(0, rest.find(kMark));
    if (!line.ended && record.size() == rest.size() && !has(record, " stream=")) {
      calls.leave_out(kIncomplete, line.number);
    } else if (after(until(record, " "), "[Trace][").ends_with("Matmul]")) {
      read_call(record, line.number, calls);
    }
  }
  return true;
}

}  // namespace gemmscope::sources
