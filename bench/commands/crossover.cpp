// gemmscope crossover: the batch or size at which Tensor Cores start to pay.

#include "report/cases/crossover.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>

#include "bench/console.hpp"
#include "bench/options/benchmark_flags.hpp"
#include "bench/options/values.hpp"
#include "bench/run/study_runner.hpp"
#include "cases/crossover/search.hpp"
#include "cases/mlp/options.hpp"
#include "core/errors.hpp"
#include "report/names.hpp"

namespace gemmscope {
namespace {

/// Of the options of every study, those that mean something in a search.
constexpr std::array<std::string_view, 12> kOptionsOfSearch{
    "--device", "--precision",   "--kernel", "--out",       "--resume",       "--seed",
    "--fill",   "--output-type", "--warm",   "--sustained", "--back-to-back", "--verbose"};

constexpr std::int64_t kSmallestSquare = 16;

struct CrossoverRequest {
  StudyRequest study;
  MlpOptions mlp;
  std::optional<std::int64_t> up_to;
};

/// Each sweep ends at the size that it must reach, for now.
std::vector<Sweep> sweeps_of(std::span<const std::string> operands, const MlpOptions& mlp) {
  const Sweep layer1{.case_name = "layer1", .n = mlp.hidden, .k = mlp.features};
  const Sweep layer2{.case_name = "layer2", .n = mlp.classes, .k = mlp.hidden, .fp32_output = true};
  const Sweep square{.case_name = "gemm", .square = true, .range = {.first = kSmallestSquare}};
  if (operands.empty()) return {layer1, layer2, square};
  std::string source = lower_case(fmt::format("{}", fmt::join(operands, " ")));
  if (source == "layer1") return {layer1};
  if (source == "layer2") return {layer2};
  if (source == "square") return {square};

  const std::string wanted = "crossover takes one source: layer1, layer2, square or MxNxK";
  if (source.starts_with("bx") || source.starts_with("mx")) source.front() = '1';
  if (source.find_first_of("-0123456789") != 0) {
    throw InputError(fmt::format("{}, not '{}'", wanted, fmt::join(operands, " ")));
  }
  const std::vector<Shape> shapes = parse_shapes({&source, 1});
  if (shapes.size() > 1) throw InputError(fmt::format("{}, not {} shapes", wanted, shapes.size()));
  const Shape& shape = shapes.front();
  return {{.case_name = "gemm", .n = shape.n, .k = shape.k, .range = {.last = shape.m}}};
}

/// Google Benchmark's flags that select or print rows have no meaning here, so those that do are
/// declared one by one.
Option timing_flag(const std::string& name, std::string value_name, std::string help,
                   StudyOptions& options) {
  return {name, std::move(value_name), std::move(help), [name, &options](const std::string& value) {
            read_benchmark_flags(std::array{name + '=' + value}, options);
          }};
}

std::vector<SweepPlan> plan_sweeps(std::vector<Sweep> sweeps, std::optional<std::int64_t> up_to,
                                   const StudyOptions& options, Device& device) {
  std::vector<SweepPlan> plans;
  for (Sweep& sweep : sweeps) {
    SearchRange& range = sweep.range;
    range.last = up_to.value_or(std::max(range.last, default_last_size(sweep, device.info())));
    range.first = std::min(range.first, range.last);
    // A processor takes seconds over each large size, and is too noisy to tell closer ones apart.
    if (device.info().backend == Backend::cpu) range.resolution = 0.25;
    plans.push_back(plan_sweep(sweep, options, device));
  }
  if (options.precisions.empty() && plans.front().largest.trials.size() == 1) {
    console::note(fmt::format("this device has no {}, so only fp32's bound is searched for",
                              unit_names(device.info().backend, Unit::tensor_bf16).tensor_unit));
  }
  return plans;
}

Exit search(const CrossoverRequest& request, const Arguments& arguments) {
  const std::vector<Sweep> sweeps = sweeps_of(arguments.operands, request.mlp);
  std::vector<SweepPlan> plans;
  std::vector<SweepResult> results;
  const auto plan = [&](const StudyOptions& options, Device& device, auto /*kernels*/) {
    plans = plan_sweeps(sweeps, request.up_to, options, device);
    return sweeps_case(plans);
  };
  const auto measure = [&](Session& session, const Case& study) {
    session.begin(study);
    try {
      for (const SweepPlan& sweep : plans) {
        const SweepResult& result = results.emplace_back(search_sweep(sweep, session));
        if (request.study.verbose)
          console::print(format_sweep(result, session.current(), stdout_style()));
      }
    } catch (const Interrupted&) {
      return session.current();
    }
    Run run = session.current();
    for (const SweepResult& result : results) run.context.merge(sweep_context(result));
    return run;
  };
  const auto findings = [&](const Run& run, bool verbose) {
    return verbose || results.empty() ? "" : format_crossover_screen(results, run, stdout_style());
  };
  return run_study_command(request.study, {},
                           {plan, measure, format_crossover_header, nullptr, findings});
}

}  // namespace

Command crossover_command() {
  const auto request = std::make_shared<CrossoverRequest>();
  Command command{.name = "crossover",
                  .summary = "Search for the batch or size at which Tensor Cores start to pay",
                  .operands = "[layer1|layer2|square|MxNxK]"};
  add_study_options(command, request->study);
  std::erase_if(command.options, [](const Option& option) {
    return std::ranges::count(kOptionsOfSearch, option.name) == 0;
  });
  std::ranges::find(command.options, "--precision", &Option::name)->help =
      "What meets fp32, each in a search of its own (default bf16)";
  command.options.insert(
      command.options.begin(),
      {{"--up-to", "N", "The largest batch or side (the default depends on the device)",
        [request](const std::string& value) { request->up_to = parse_size(value, "--up-to"); }},
       {"--hidden", "N", fmt::format("Width of the hidden layer (default {})", request->mlp.hidden),
        [request](const std::string& value) {
          request->mlp.hidden = parse_size(value, "--hidden");
        }}});
  StudyOptions& options = request->study.options;
  command.options.insert(
      command.options.end(),
      {timing_flag("--benchmark_repetitions", "N", "Samples of each row (default 9)", options),
       timing_flag("--benchmark_min_time", "T", "Length of a sample, as 0.01s or 20x", options)});
  command.takes_benchmark_flags = false;
  command.run = [request](const Arguments& arguments) { return search(*request, arguments); };
  return command;
}

}  // namespace gemmscope
