#include "measure/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "measure/sampler.hpp"

namespace gemmscope {
namespace {

/// A timer that has missed some of the work gives a rate that the hardware cannot reach.
Fault beyond_peak(const Row& row, double cold_bytes, const Peaks& peaks) {
  // Cards boost past the datasheet's clock, and a ceiling measured on a busy machine is far too
  // low.
  constexpr double kOverDatasheet = 1.3;
  constexpr double kOverMeasured = 4;
  const double time_us = row.time_us();
  if (time_us <= 0) return "the timer saw no time pass";
  if (const auto unit = peaks.compute.find(row.unit); unit != peaks.compute.end()) {
    const Peak& peak = unit->second;
    const double tflops = row.flops / time_us * 1e-6;
    if (peak.tflops > 0 &&
        tflops > peak.tflops * (peak.measured ? kOverMeasured : kOverDatasheet)) {
      return fmt::format("{:.4g} TFLOPS is beyond the {} peak of {:.4g}, so it cannot be true",
                         tflops, name_of(row.unit), peak.tflops);
    }
  }
  const double gbps = cold_bytes / time_us * 1e-3;
  if (peaks.measured || gbps <= peaks.dram_gbps * kOverDatasheet) return std::nullopt;
  return fmt::format("{:.4g} GB/s is beyond the DRAM's peak of {:.4g}, so it cannot be true", gbps,
                     peaks.dram_gbps);
}

/// Runs one row's `work`. Whatever stops only that row becomes its reason.
template <typename Work>
void attempt(Row& row, const Work& work) {
  try {
    work();
  } catch (const WrongResult& fault) {
    row.reject(Status::wrong, fault.what());
  } catch (const Unsupported& refusal) {
    row.reject(Status::skipped, refusal.what());
  } catch (const OutOfMemory& refusal) {
    row.reject(Status::skipped, refusal.what());
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("{} [{}]: {}", row.name(), row.label, error.what()));
  }
}

class TrialLoop {
 public:
  TrialLoop(Session& session, Fixture& fixture)
      : session_(&session), fixture_(&fixture), timing_(fixture.timing(session.options().timing)) {}

  void prepare(std::span<Row> rows) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      session_->check_stop();
      Row& row = rows[i];
      if (!is_pending(row)) continue;
      attempt(row, [&] {
        ready_.push_back({&row, fixture_->prepare(i, row)});
        row.status = Status::ok;
      });
    }
    // Rows are compared with each other, so all are timed in the same way.
    graph_ = std::ranges::all_of(ready_, [](const Ready& one) { return one.work.limits.graph; });
    for (Ready& one : ready_) {
      if (!graph_) one.row->label += ", no graph";
      attempt(*one.row, [&] { one.recording = record(one.work, timing_, one.work.limits); });
    }
    drop_rejected();
  }

  void time() {
    if (ready_.empty()) return;
    std::vector<TimedRow> timed;
    std::vector<const Recording*> recordings;
    for (const Ready& one : ready_) {
      timed.push_back({one.row, &one.recording});
      recordings.push_back(&one.recording);
    }
    fixture_->reset();
    if (!timing_.sustained) {
      const double asked = timing_.warmup_seconds * static_cast<double>(timed.size());
      warm_up(session_->device(), recordings, std::max(session_->seconds_to_wake(), asked));
    }
    take_samples(session_->device(), timed, timing_);
    session_->note_busy();
    check_again(ready_);
    for (const Ready& one : ready_) {
      if (one.row->status != Status::ok) continue;
      const Fault untrue = beyond_peak(*one.row, one.work.cold_bytes, session_->current().peaks);
      if (untrue) one.row->reject(Status::wrong, *untrue);
      if (!untrue && one.work.annotate) one.work.annotate(*one.row);
    }
    drop_rejected();
  }

  /// With bursts of their own, since an eviction's energy could not be told from that of the calls.
  void meter() {
    for (Ready& one : ready_) {
      const Timing steady{.sustained = true, .back_to_back = timing_.back_to_back};
      one.work.seconds = one.row->time_us() * 1e-6;
      const Recording load = record(one.work, steady, {.most_calls = kMostBurstCalls});
      fixture_->reset();
      if (const auto energy = session_->energy_of(load.burst, load.calls))
        energy->write_to(*one.row);
      check_again(std::span(&one, 1));
    }
  }

 private:
  struct Ready {
    Row* row;
    Runnable work;
    Recording recording;
  };

  [[nodiscard]] Recording record(const Runnable& work, const Timing& timing,
                                 const BurstLimits& limits) const {
    Recording recording = size_bursts(work.seconds, timing, limits.most_calls);
    const int calls = recording.calls;
    Burst burst = [call = work.timed_call, calls] {
      double seconds = 0;
      for (int i = 0; i < calls; ++i) seconds += call();
      return seconds;
    };
    if (work.launch) {
      const BurstMode mode{.cold = limits.evict, .spaced = !timing.back_to_back, .graph = graph_};
      work.supervise(0, [&] { burst = session_->device().record(work.launch, calls, mode); });
    }
    recording.burst = [session = session_, supervise = work.supervise, burst, calls] {
      session->check_stop();
      double seconds = 0;
      supervise(calls, [&] { seconds = burst(); });
      return seconds;
    };
    return recording;
  }

  void check_again(std::span<const Ready> rows) {
    const Fault shared = fixture_->check();
    bool explained = false;
    for (const Ready& one : rows) {
      const Fault fault = one.work.check(one.recording);
      if (fault) one.row->reject(Status::wrong, "after timing, " + *fault);
      explained = explained || fault;
    }
    if (!shared || explained) return;
    for (const Ready& one : rows) one.row->reject(Status::wrong, *shared);
  }

  void drop_rejected() {
    std::erase_if(ready_, [](const Ready& one) { return one.row->status != Status::ok; });
  }

  Session* session_;
  Fixture* fixture_;
  Timing timing_;
  bool graph_ = true;
  std::vector<Ready> ready_;
};

}  // namespace

std::vector<Row> run_trial(Session& session, const Trial& trial, bool meters_energy) {
  std::vector<Row> rows = trial.rows;
  try {
    session.check_stop();
    const std::unique_ptr<Fixture> fixture = trial.set_up(session, rows);
    if (!fixture) return rows;
    TrialLoop loop(session, *fixture);
    loop.prepare(rows);
    loop.time();
    if (meters_energy) loop.meter();
    fixture->annotate(rows);
  } catch (const Unsupported& refusal) {
    skip_the_rest(rows, refusal.what());
  } catch (const OutOfMemory& refusal) {
    skip_the_rest(rows, refusal.what());
  } catch (const std::bad_alloc&) {
    skip_the_rest(rows, "out of host memory");
  }
  return rows;
}

}  // namespace gemmscope
