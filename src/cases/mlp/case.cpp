// The groups of the MLP's study, and of the user's workloads.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "cases/gemm/plan.hpp"

namespace gemmscope {
namespace {

void check_side(std::int64_t side, std::string_view what) {
  parse_size(std::to_string(side), what);
}

void check_mlp(const MlpOptions& mlp) {
  for (const std::int64_t batch : mlp.batches) check_side(batch, "a batch");
  check_side(mlp.features, "the number of features");
  check_side(mlp.hidden, "the hidden size");
  check_side(mlp.classes, "the number of classes");
  if (!std::isfinite(mlp.mean)) throw InputError("the mean must be a finite number");
  if (!std::isfinite(mlp.std) || mlp.std <= 0) {
    throw InputError(fmt::format("the standard deviation must be above 0, not {}", mlp.std));
  }
  if (!std::isfinite((1 + std::abs(mlp.mean)) / mlp.std)) {
    throw InputError("this mean and standard deviation take pixels beyond the range of FP32");
  }
  for (const std::int64_t bytes : {std::ssize(mlp.pixels), std::ssize(mlp.training_pixels)}) {
    if (bytes % mlp.features == 0) continue;
    throw InputError(fmt::format("{} bytes are not whole images of {}", bytes, mlp.features));
  }
}

void check_scoring(const MlpOptions& mlp, const StudyOptions& options) {
  if (options.budget_top1 && !mlp.is_scored()) {
    throw InputError("--budget-top1 needs predictions to judge: give --weights and --data");
  }
  if (mlp.is_scored() && mlp.classes != kStl10Classes) {
    throw InputError(fmt::format("the network in '{}' has {} classes, and STL-10 has {}",
                                 mlp.network_source, mlp.classes, kStl10Classes));
  }
}

void check_logits(const Plan& plan) {
  std::size_t trials = 0;
  for (const Group& group : plan.groups) {
    if (group.case_name == "mlp") trials += group.trials.size();
  }
  if (trials != 1) {
    throw InputError(
        trials == 0
            ? "--save-logits needs an mlp row, and none is selected"
            : "--save-logits needs one batch and one precision: give --batch and --precision");
  }
}

Type widest_output(const Precision& precision) {
  return precision.output == Type::f64 ? Type::f64 : Type::f32;
}

/// Logits are FP32, unless they are int8's plain sums.
void add_gemm(Planner& planner, const char* case_name, const Gemm& gemm,
              const StudyOptions& options, bool logits, const Selection& selection = {}) {
  const auto layers_in = [&](const Precision& precision) {
    Problem problem = problem_of(gemm, precision, options.quantizing);
    if (options.fp32_output || (logits && problem.y.type != Type::i32)) {
      problem.y.type = widest_output(precision);
    }
    return std::vector{problem};
  };
  planner.add(case_name, to_string(gemm), layers_in, selection);
}

/// Those that get a total. Files in two folders may have one name.
std::vector<Workload> titled(std::vector<Workload> workloads) {
  std::erase_if(workloads, [](const Workload& workload) { return workload.title.empty(); });
  std::map<std::string, int> uses;
  for (Workload& workload : workloads) {
    if (const int use = ++uses[workload.title]; use > 1) workload.title += fmt::format(" #{}", use);
  }
  return workloads;
}

}  // namespace

std::vector<std::int64_t> default_batches(Backend backend) {
  if (backend == Backend::cpu) return {1, 16, 64, 128};
  return {1, 16, 64, 128, 256, 512, 1024, 4096};
}

Problem problem_of(const Gemm& gemm, const Precision& precision, const Quantizing& quantizing) {
  Problem problem = problem_of(gemm, precision);
  if (!precision.scales_w() || precision.microscaled) return problem;
  problem.w.scales = quantizing.scaling.value_or(precision.scales);
  if (quantizing.dynamic && precision.scales_x()) problem.x.scales = kPerRow;
  problem.fast_accum = quantizing.fast_accum && precision.unit == Unit::tensor_fp8;
  return problem;
}

std::vector<Problem> mlp_layers(const Shape& hidden, std::int64_t classes,
                                const Precision& precision, const Quantizing& quantizing) {
  Problem first = problem_of({hidden}, precision, quantizing);
  first.epilogue = kBiasRelu;
  if (precision.scales_x()) first.y.type = Type::bf16;
  Problem second = problem_of({{hidden.m, classes, hidden.n}}, precision, quantizing);
  second.epilogue = kBias;
  second.y.type = widest_output(precision);
  return {first, second};
}

Plan plan_mlp(MlpOptions mlp, const StudyOptions& options, Device& device,
              std::span<const Kernel> kernels) {
  // By default, one batch that is bound by latency, one near the ridge and one by throughput.
  const std::vector<std::int64_t> pipeline_batches =
      mlp.batches.empty() ? std::vector<std::int64_t>{1, 512, 4096} : mlp.batches;
  if (mlp.batches.empty()) mlp.batches = default_batches(device.info().backend);
  check_mlp(mlp);
  check_scoring(mlp, options);
  Planner planner(options, device, kernels);
  for (const std::int64_t batch : mlp.batches) {
    add_gemm(planner, "layer1", {{batch, mlp.hidden, mlp.features}}, options, false);
  }
  for (const std::int64_t batch : mlp.batches) {
    add_gemm(planner, "layer2", {{batch, mlp.classes, mlp.hidden}}, options, true);
  }
  const auto layers_at = [&](std::int64_t batch) {
    return [&, batch](const Precision& precision) {
      return mlp_layers({batch, mlp.hidden, mlp.features}, mlp.classes, precision,
                        options.quantizing);
    };
  };
  for (const std::int64_t batch : mlp.batches) {
    planner.add("mlp", std::to_string(batch), layers_at(batch));
  }
  if (device.host_transfers() != nullptr) {
    for (const std::int64_t batch : pipeline_batches) planner.add_pipeline(batch, layers_at(batch));
  }
  Plan plan = std::move(planner).finish(std::move(mlp));
  if (plan.mlp->keep_logits) check_logits(plan);
  return plan;
}

Plan plan_workloads(std::span<const Workload> workloads, const StudyOptions& options,
                    Device& device, std::span<const Kernel> kernels) {
  Planner planner(options, device, kernels);
  std::vector<Workload> as_run(workloads.begin(), workloads.end());
  std::vector<Gemm> gemms;
  std::map<std::string, Selection> selections;
  for (Workload& workload : as_run) {
    for (Item& item : workload.items) {
      const auto& [m, n, k] = item.gemm.shape;
      for (const std::int64_t side : {m, n, k, item.gemm.batch}) check_side(side, "a side");
      if (!options.precisions.empty()) item.precision = nullptr;
      const auto [place, is_new] =
          selections.try_emplace(to_string(item.gemm), Selection{.usual = false, .lessons = false});
      if (is_new) gemms.push_back(item.gemm);
      Selection& selection = place->second;
      if (item.precision != nullptr) selection.stated.insert(item.precision);
      selection.usual = selection.usual || item.precision == nullptr;
      selection.lessons = selection.lessons || workload.title.empty();
    }
  }
  for (const Gemm& gemm : gemms) {
    add_gemm(planner, "gemm", gemm, options, false, selections.at(to_string(gemm)));
  }
  Plan plan = std::move(planner).finish(std::nullopt);
  plan.workloads = titled(std::move(as_run));
  return plan;
}

Plan plan_shapes(std::span<const Shape> shapes, const StudyOptions& options, Device& device,
                 std::span<const Kernel> kernels) {
  Workload bare;
  for (const Shape& shape : shapes) bare.items.push_back({.gemm = {shape}});
  return plan_workloads({&bare, 1}, options, device, kernels);
}

}  // namespace gemmscope
