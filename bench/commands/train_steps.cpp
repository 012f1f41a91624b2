// gemmscope train, without --data: the benchmark.

#include "analysis/roofline.hpp"
#include "bench/console.hpp"
#include "bench/run/delivery.hpp"
#include "bench/run/printing.hpp"
#include "bench/commands/train.hpp"
#include "os/os.hpp"
#include "report/train.hpp"

namespace gemmscope {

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
  Observer observer = plain_listener(partial);
  if (output.format == BenchmarkFormat::console) {
    print_as_it_runs(observer, study.verbose, format_step_header, format_step_group);
  }
  Run run = run_steps(plan, *device, observer);
  raise_measured_peaks(run);
  return finish_run(run, partial, [&] {
    const auto report = study.verbose ? format_step_verdict : format_step_screen;
    deliver(run, study, output, [&](const Run& all) { return report(all, stdout_style()); });
    return Exit::done;
  });
}

}  // namespace gemmscope
