#include "bench/run/study_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "analysis/fleet.hpp"
#include "analysis/roofline.hpp"
#include "bench/run/all_cards.hpp"
#include "bench/console.hpp"
#include "bench/run/delivery.hpp"
#include "bench/plugins/host.hpp"
#include "bench/run/printing.hpp"
#include "bench/run/progress.hpp"
#include "bench/options/shard.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "os/process.hpp"
#include "io/tensors/npy.hpp"
#include "report/page/fleet.hpp"
#include "report/screen.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"
#include "report/totals.hpp"
#include "report/verdict.hpp"
#include "bench/options/benchmark_flags.hpp"
#include "bench/run/environment.hpp"
#include "cases/gemm/case.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

/// The MLP's output, and the row that computed it.
struct Logits {
  std::vector<float> values;
  std::size_t batch = 0;
  std::string row;
};

/// The file for --tune, in the user's cache folder.
fs::path tune_cache_path() {
  fs::path folder = os::get_env("XDG_CACHE_HOME").value_or("");
  if (folder.empty()) {
    const fs::path home = os::get_env("HOME").value_or("");
    if (home.empty()) throw InputError("--tune needs a cache folder: set XDG_CACHE_HOME or HOME");
    folder = home / ".cache";
  }
  return folder / "gemmscope" / "tune.json";
}

Observer make_listener(Logits& logits, std::optional<CardWorker>& worker, Partial& partial) {
  const auto show_progress = [&worker, progress = Progress()](std::size_t done, std::size_t total,
                                                              std::string_view name) mutable {
    if (worker) worker->wait_for_others(done);
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    console::progress(progress.line(done, total, name, now.count()));
  };
  return {.progress = show_progress,
          .warning = console::warning,
          .logits =
              [&logits](std::span<const float> values, const Row& row) {
                logits = {.values = {values.begin(), values.end()},
                          .batch = static_cast<std::size_t>(row.m),
                          .row = row.name()};
              },
          .keeper = partial.keeper()};
}

std::string format_findings(const Run& run) {
  return format_summary(run, stdout_style()) + format_verdicts(run, stdout_style()) +
         format_totals(run, stdout_style());
}

std::string format_first_screen(const Run& run) {
  // Under --device all, the findings on all cards follow on the same screen.
  const auto cards = run.context.find(kCardsKey);
  const bool fleet = cards != run.context.end() && cards->second != "1";
  return format_screen(run, stdout_style(), kScreenLines - (fleet ? page::kFleetLines : 0));
}

void save_logits(const fs::path& path, const Logits& logits) {
  write_npy(path, logits.values, logits.batch, logits.values.size() / logits.batch);
  console::note(fmt::format("wrote the logits of {} to {}", logits.row, path.string()));
}

Exit hand_over(const Run& run, const Logits& logits, const StudyRequest& request,
               const BenchmarkOutput& output) {
  deliver(run, request, output, request.verbose ? format_findings : format_first_screen);
  if (request.logits && !logits.values.empty()) {
    save_logits(*request.logits, logits);
  } else if (request.logits) {
    console::error("no logits were written, since no mlp row ran and was verified");
    return Exit::bad_input;
  }
  return Exit::done;
}

Exit run_on_all_cards(const StudyRequest& request, const BenchmarkOutput& output,
                      Outputs& outputs) {
  const std::vector<std::string> cards = visible_cards();
  for (const fs::path& path : request.out) {
    for (std::size_t card = 0; card < cards.size(); ++card)
      claim_out(outputs, card_path(path, card), request);
  }
  if (!request.out.empty()) console::outlive_reader();
  os::catch_interrupts();
  const auto [exit, text] = run_on_cards(os::own_command(), cards, request.verbose);
  if (output.format == BenchmarkFormat::console) console::print(text);
  return exit;
}

/// On one device. `host` is null unless there are plug-ins.
Exit study(StudyRequest& request, const BenchmarkOutput& output, std::optional<CardWorker>& worker,
           const KernelPlanMaker& planner, PluginHost* host) {
  const Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(request.device);
  const bool can_tune = device->info().backend == Backend::cuda;
  if (request.tune && can_tune) request.options.tune_cache = tune_cache_path();
  Plan plan = planner(request.options, *device,
                      host ? host->load(device->info(), request.options) : registered_kernels());
  Context context = worker ? worker->context() : Context();
  if (request.shard) context.merge(keep_shard(plan, *request.shard));
  if (request.narrow) request.narrow(plan);
  if (request.instead) {
    request.instead(plan, *device);
    return Exit::done;
  }

  if (writes_files(request, output)) console::outlive_reader();
  const bool restarted = host != nullptr && host->has_begun();
  if (!restarted) announce(fallback_note, environment, output);
  if (!restarted && request.tune && !can_tune) {
    console::warning("--tune has no effect on the CPU, where every configuration is always timed");
  }
  if (output.list_tests) {
    if (host) host->finish();
    return list_rows(plan.row_names());
  }

  context.merge(program_context(environment, output));
  Partial partial(request, settings_of(request, plan, host), std::move(context), restarted);
  Logits logits;
  os::catch_interrupts();
  Observer observer = make_listener(logits, worker, partial);
  const bool table = output.format == BenchmarkFormat::console;
  if (table) print_as_it_runs(observer, request.verbose, format_header, format_group);
  Run run = host ? host->run(plan, *device, observer) : run_study(plan, *device, observer);
  if (host) host->finish();
  run.padded = try_padding(run, plan.options, *device, observer.warning);
  raise_measured_peaks(run);
  // The rows that were finished have not been printed yet.
  if (os::interrupted() && table && !request.verbose) console::print(format_first_screen(run));
  return finish_run(run, partial, [&] { return hand_over(run, logits, request, output); });
}

}  // namespace

Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const PlanMaker& planner) {
  return run_study_command(
      std::move(request), benchmark_flags,
      [&](const StudyOptions& options, Device& device, std::span<const Kernel> /*kernels*/) {
        return planner(options, device);
      });
}

Exit run_study_command(StudyRequest request, std::span<const std::string> benchmark_flags,
                       const KernelPlanMaker& planner) {
  BenchmarkOutput output = read_benchmark_flags(benchmark_flags, request.options);
  std::optional<CardWorker> worker = CardWorker::of_this_process();
  if (worker) worker->adapt(request);
  if (worker && !worker->alone()) output.out.reset();
  // A card's files are claimed by the process that started it.
  Outputs outputs = worker || request.instead ? Outputs() : claim_outputs(request, output);
  if (request.device.all) return run_on_all_cards(request, output, outputs);
  if (request.plugins.files.empty()) return study(request, output, worker, planner, nullptr);
  if (writes_files(request, output)) console::outlive_reader();
  PluginHost host(request.plugins);
  return host.supervise([&] { return study(request, output, worker, planner, &host); });
}

}  // namespace gemmscope
