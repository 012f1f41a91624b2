#pragma once

// The lists "benchmarks" and "untimed" of a result file, into Rows.

#include <cstddef>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/results/row.hpp"

namespace gemmscope {

/// Empty for a unit of a later build.
std::optional<Unit> unit_named(std::string_view name);

/// Gathers each row's entries, which need not be next to each other. Both `add` functions throw
/// InputError.
class RowReader {
 public:
  /// In a file that is not `ours`, the names of our metrics may mean something else.
  explicit RowReader(bool ours) : ours_(ours) {}

  void add_benchmark(const nlohmann::json& entry);
  void add_untimed(const nlohmann::json& entry);
  /// In the order in which they ran, each with a name of its own.
  std::vector<Row> finish() &&;

 private:
  struct Draft {
    Row row;
    std::optional<double> median_us;
    std::optional<double> mean_us;
    std::optional<double> stddev_us;
    std::size_t repetitions = 0;
    std::optional<std::size_t> index;  ///< Of an untimed row: its place among all rows.

    void settle_time();
  };
  /// Google Benchmark lets two benchmarks have one name, and tells them apart by two indices.
  using Instance = std::pair<double, double>;

  Draft& draft_of(const std::string& name, Instance instance);

  bool ours_;
  std::vector<Draft> drafts_;
  std::map<std::string, std::map<Instance, std::size_t>> places_;
  std::map<std::string, std::size_t> uses_;
};

}  // namespace gemmscope
