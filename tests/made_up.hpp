#pragma once

// Results with round numbers, for the tests of analysis, reports and result files.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope::test {

/// A GPU with 10 TFLOPS in fp32, 20 in fp16, 100 on Tensor Cores, 1000 GB/s and 2 us launches.
Run made_up_run(std::vector<Row> rows = {});

/// A verified layer-1 row with 1e9 FLOPs an image and 1e8 bytes, and samples 2% apart around
/// `time_us`. It runs on Tensor Cores unless it is fp32 or "simt"; "cublas*" is a vendor.
Row made_up_row(const std::string& precision, const std::string& kernel, double time_us,
                std::int64_t batch = 1);

/// A row as another program's file has it: a name, and these samples.
Row foreign_row(const std::string& name, const std::vector<double>& samples_us = {});

struct MetricValue {
  MetricName name;
  double value;
};

void set_metrics(Row& row, std::initializer_list<MetricValue> values);

/// `row` with no time.
Row untimed(Row row, Status status, std::string reason);

/// The run as a card named "Slower" would give it, whose times are `factor` times as long.
Run on_a_slower_card(Run run, double factor);

/// Without their newlines.
std::vector<std::string> lines_of(std::string_view text);

/// `text` with each run of blanks and newlines made one blank.
std::string squeezed(std::string_view text);

}  // namespace gemmscope::test
