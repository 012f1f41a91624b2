// gemmscope train, without --data: the benchmark.

#include "bench/console.hpp"
#include "bench/delivery.hpp"
#include "bench/train.hpp"
#include "core/os.hpp"
#include "report/train.hpp"

namespace gemmscope {
namespace {

Listener make_listener(bool table, Partial& partial) {
  Listener listener = plain_listener(partial);
  if (!table) return listener;
  listener.started = [](const Run& run) {
    console::print(format_step_header(run, stdout_style()));
  };
  listener.group_done = [](std::span<const Result> group, const Run& run) {
    console::print(format_step_group(group, run, stdout_style()));
  };
  return listener;
}

}  // namespace

Exit time_steps(TrainRequest request, std::span<const std::string> benchmark_flags,
                std::span<const Kernel> kernels) {
  StudyRequest& study = request.study;
  const BenchmarkOutput output = read_benchmark_flags(benchmark_flags, study.options);
  const Outputs outputs = claim_outputs(study, output);
  const Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(study.device);
  const StepPlan plan =
      plan_steps(request.sizes, study.options, *device, step_ops(device->info().backend), kernels);

  if (writes_files(study, output)) console::outlive_reader();
  announce(fallback_note, environment, output);
  if (output.list_tests) return list_rows(plan.row_names());

  Partial partial(study, settings_of(study, plan.row_names()),
                  program_context(environment, output));
  os::catch_interrupts();
  Run run =
      run_steps(plan, *device, make_listener(output.format == BenchmarkFormat::console, partial));
  return finish_run(run, partial, [&] {
    deliver(run, study, output,
            [](const Run& all) { return format_step_verdict(all, stdout_style()); });
    return Exit::done;
  });
}

}  // namespace gemmscope
