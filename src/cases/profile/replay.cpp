#include "cases/profile/replay.hpp"

#include <algorithm>
#include <utility>

#include "core/host_transfers.hpp"

namespace gemmscope {
namespace {

/// Calls a row as soon as it is ready, and then skips it, so that nothing is warmed up or timed.
class ReplayFixture final : public Fixture {
 public:
  ReplayFixture(Device& device, std::unique_ptr<Fixture> fixture)
      : device_(&device), fixture_(std::move(fixture)) {}

  Runnable prepare(std::size_t index, Row& row) override {
    const Runnable work = fixture_->prepare(index, row);
    device_->synchronize();
    const std::string name = row.name();
    std::optional<Range> outer;
    std::optional<Range> inner;
    if (HostTransfers* transfers = device_->host_transfers(); transfers && work.launch) {
      outer.emplace(*transfers, kProfileRange);
      inner.emplace(*transfers, name.c_str());
    }
    // A call that the host times opens a range of its own.
    work.launch ? work.launch(0, device_->stream()) : static_cast<void>(work.timed_call());
    device_->synchronize();
    throw Unsupported("it has been profiled");
  }

 private:
  Device* device_;
  std::unique_ptr<Fixture> fixture_;
};

void replay_rows(Trial& trial, const std::map<std::string, std::string>& labels) {
  for (Row& row : trial.rows) {
    const auto label = labels.find(row.name());
    if (label == labels.end()) {
      row.reason = "it is not profiled";
    } else {
      row.label = label->second;
    }
  }
  trial.set_up = [set_up = trial.set_up](Session& session,
                                         std::span<Row> rows) -> std::unique_ptr<Fixture> {
    std::unique_ptr<Fixture> fixture =
        std::ranges::any_of(rows, is_pending) ? set_up(session, rows) : nullptr;
    return fixture ? std::make_unique<ReplayFixture>(session.device(), std::move(fixture))
                   : nullptr;
  };
}

}  // namespace

void replay(Case study, Device& device, const std::map<std::string, std::string>& labels,
            const Observer& observer) {
  for (Group& group : study.groups) {
    group.annotate = nullptr;
    for (Trial& trial : group.trials) replay_rows(trial, labels);
  }
  // After MLP rows that were skipped, a pipeline would find none to run. Before, it picks its own.
  std::ranges::stable_partition(
      study.groups, [](const Group& group) { return group.first_row().case_name == "pipeline"; });
  study.options.timing = {.warm = study.options.timing.warm, .repetitions = 1, .burst_calls = 1};
  study.options.energy = false;
  study.options.tune_cache.reset();
  Session(device, observer).run(std::move(study));
}

}  // namespace gemmscope
