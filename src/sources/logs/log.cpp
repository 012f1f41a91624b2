#include "sources/logs/log.hpp"

#include <fmt/format.h>

#include "sources/logs/cublaslt_log.hpp"
#include "sources/logs/tunableop.hpp"
#include "sources/text.hpp"

namespace gemmscope::sources {

void Log::read(const Line& line) {
  try {
    const bool known = read_cublaslt_line(line, cublaslt_) || cublas_reader_.read(line, cublas_) ||
                       read_tunableop_line(line, tunableop_);
    has_begun_ |= known;
    if (!known && !line.ended && !trim(line.text).empty()) stray_last_line_ = line.number;
  } catch (const InputError& error) {
    throw error_at(line.number, error.what());
  }
}

Source Log::finish() && {
  cublas_reader_.finish(cublas_);
  Source source{.is_log = true};
  if (!tunableop_.tally.empty()) {
    source.notes.emplace_back("TunableOp keeps no call counts, so each of its lines is one call");
  }
  // Each of these libraries calls the one before it, so their counts of a GEMM must not be added.
  Tally all;
  for (Calls* calls : {&cublaslt_, &cublas_, &tunableop_}) {
    for (std::string& warning : calls->warnings()) source.warnings.push_back(std::move(warning));
    if (all.empty()) {
      std::swap(all, calls->tally);
    } else if (!calls->tally.empty()) {
      source.notes.emplace_back("it mixes logs, and a GEMM in two of them was counted from one");
      for (const Item& item : std::move(calls->tally).items()) {
        if (!all.has(item)) all.add(item);
      }
    }
  }
  if (stray_last_line_ != 0) {
    source.warnings.push_back(
        fmt::format("it is cut off in line {}, which was left out", stray_last_line_));
  }
  if (all.empty()) {
    throw InputError(fmt::format("it is a log with no GEMM in it ({})",
                                 source.warnings.empty() ? "CUBLASLT_LOG_LEVEL=2 records the most"
                                                         : source.warnings.front()));
  }
  source.items = std::move(all).items();
  return source;
}

}  // namespace gemmscope::sources
