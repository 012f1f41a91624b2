#include "report/names.hpp"

#include <fmt/format.h>

#include "report/text.hpp"

namespace gemmscope {

UnitNames unit_names(Backend backend) {
  if (backend == Backend::cuda) return {"CUDA", "Tensor", "CUDA cores", "Tensor Cores"};
  return {"FMA", "BF16", "FMA units", "BF16 or INT8 units"};
}

UnitNames unit_names(Backend backend, Unit unit) {
  UnitNames names = unit_names(backend);
  if (unit == Unit::fp64) names.plain = "FP64";
  if (backend == Backend::cuda) return names;
  if (unit == Unit::tensor_int8) names.tensor = "INT8";
  names.tensor_unit = unit == Unit::tensor_int8 ? "INT8 units" : "BF16 units";
  return names;
}

std::string case_title(const Result& row) {
  if (row.case_name == "layer1") return "Layer 1";
  if (row.case_name == "layer2") return "Layer 2";
  if (row.case_name == "pipeline") return "Host to host";
  if (row.case_name == "mlp") return "MLP";
  return row.case_name == "gemm" ? "GEMM" : row.case_name;
}

std::string size_title(const Result& row) {
  if (row.case_name == "solve") return "n = " + row.size;
  return row.case_name == "gemm" ? row.size : fmt::format("batch {}", row.m);
}

std::string row_title(const Result& row) { return row.precision + ' ' + row.kernel; }

std::string device_title(const DeviceInfo& device) {
  return fmt::format("{} ({}, {} {}{}, {})", device.name, device.instruction_set, device.cores,
                     device.backend == Backend::cuda ? "SM" : "thread",
                     device.cores == 1 ? "" : "s", format_bytes(device.memory_bytes));
}

}  // namespace gemmscope
