#include "made_up.hpp"

#include <sstream>
#include <utility>

namespace gemmscope::test {

Run made_up_run(std::vector<Row> rows) {
  return {.device = {.backend = Backend::cuda,
                     .name = "Made-up GPU",
                     .uuid = "GPU-1234",
                     .instruction_set = "sm_90",
                     .capability = 90,
                     .cores = 24,
                     .memory_bytes = std::size_t{8} << 30U,
                     .versions = {{"driver_version", "580.1"}}},
          .peaks = {.compute = {{Unit::fp32, {.tflops = 10, .mhz = 2000}},
                                {Unit::fp16, {.tflops = 20, .mhz = 2000}},
                                {Unit::tensor_tf32, {.tflops = 100, .mhz = 1800}},
                                {Unit::tensor_fp16, {.tflops = 100, .mhz = 1800}},
                                {Unit::tensor_bf16, {.tflops = 100, .mhz = 1800}}},
                    .dram_gbps = 1000,
                    .launch_us = 2},
          .context = {{"data_source", "synthetic images"},
                      {"timing_mode", "burst"},
                      {"cache_mode", "cold"}},
          .rows = std::move(rows)};
}

Row made_up_row(const std::string& precision, const std::string& kernel, double time_us,
                std::int64_t batch) {
  const Unit plain = precision == "fp16" ? Unit::fp16 : Unit::fp32;
  return {.case_name = "layer1",
          .size = std::to_string(batch) + "x8192x27648",
          .precision = precision,
          .kernel = kernel,
          .vendor = kernel.starts_with("cublas"),
          .label = "128x128",
          .unit = kernel == "simt" ? plain : precision_named(precision).unit,
          .m = batch,
          .n = 8192,
          .k = 27648,
          .flops = 1e9 * static_cast<double>(batch),
          .least_bytes = 1e8,
          .samples = {{4, time_us * 1.02, 7}, {4, time_us, 5}, {4, time_us * 0.98, 6}},
          .metrics = {{"mse", 2.5e-7},
                      {"rel_error", precision == "fp32" ? 1e-6 : 1e-3},
                      {"kernel_error", 1e-6}}};
}

Row foreign_row(const std::string& name, const std::vector<double>& samples_us) {
  Row row;
  std::istringstream in(name);
  for (std::string part; std::getline(in, part, '/');) row.foreign_name.push_back(part);
  if (row.foreign_name.size() > 1) row.case_name = row.foreign_name.front();
  for (const double us : samples_us) row.samples.push_back({.device_us = us});
  return row;
}

void set_metrics(Row& row, std::initializer_list<MetricValue> values) {
  for (const auto& [name, value] : values) row.set(name, value);
}

Row untimed(Row row, Status status, std::string reason) {
  row.status = status;
  row.reason = std::move(reason);
  row.samples.clear();
  return row;
}

Run on_a_slower_card(Run run, double factor) {
  run.device.name = run.context["device"] = "Slower";
  for (Row& row : run.rows) {
    for (Sample& sample : row.samples) sample.device_us *= factor;
  }
  return run;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream in{std::string(text)};
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

std::string squeezed(std::string_view text) {
  std::string words;
  std::istringstream in{std::string(text)};
  for (std::string word; in >> word;) words += (words.empty() ? "" : " ") + word;
  return words;
}

}  // namespace gemmscope::test
