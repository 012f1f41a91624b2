// gemmscope train, without --data: the benchmark.

#include <fmt/format.h>

#include <algorithm>

#include "bench/console.hpp"
#include "bench/study_runner.hpp"
#include "bench/train.hpp"
#include "core/os.hpp"
#include "io/results.hpp"
#include "report/train.hpp"
#include "study/benchmark_flags.hpp"
#include "study/environment.hpp"

namespace gemmscope {
namespace {

Listener make_listener(bool table) {
  Listener listener{.progress =
                        [](std::size_t done, std::size_t total, std::string_view name) {
                          console::progress(fmt::format("[{}/{}] {}", done + 1, total, name));
                        },
                    .warning = console::warning};
  if (!table) return listener;
  listener.started = [](const Run& run) {
    console::print(format_step_header(run, stdout_style()));
  };
  listener.group_done = [](std::span<const Result> group, const Run& run) {
    console::print(format_step_group(group, run, stdout_style()));
  };
  return listener;
}

std::string format_run(const Run& run, BenchmarkFormat format) {
  if (format == BenchmarkFormat::console) return format_step_verdict(run, stdout_style());
  return format == BenchmarkFormat::json ? to_json(run) : to_csv(run);
}

}  // namespace

Exit time_steps(TrainRequest request, std::span<const std::string> benchmark_flags,
                std::span<const Kernel> kernels) {
  StudyRequest& study = request.study;
  BenchmarkOutput output = read_benchmark_flags(benchmark_flags, study.options);
  std::ranges::for_each(study.out, check_result_path);
  if (output.out) os::check_writable(*output.out);
  Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(study.device);
  const StepPlan plan =
      plan_steps(request.sizes, study.options, *device, step_ops(device->info().backend), kernels);

  if (!study.out.empty() || output.out) console::outlive_reader();
  if (fallback_note) console::note(*fallback_note);
  std::ranges::for_each(environment.warnings, console::warning);
  std::ranges::for_each(output.warnings, console::warning);
  if (output.list_tests) {
    for (const std::string& name : plan.row_names()) console::print(name + '\n');
    return Exit::done;
  }

  os::catch_interrupts();
  Run run = run_steps(plan, *device, make_listener(output.format == BenchmarkFormat::console));
  run.context.merge(program_context());
  run.context.merge(environment.context);
  run.context.merge(output.context);
  return finish_run(run, [&] {
    console::print(format_run(run, output.format));
    for (const std::filesystem::path& path : study.out) write_results(path, run);
    if (output.out) os::replace_file(*output.out, format_run(run, output.out_format));
    return Exit::done;
  });
}

}  // namespace gemmscope
