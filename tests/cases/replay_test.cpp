#include "cases/profile/replay.hpp"

#include <gmock/gmock.h>

#include "support/planted.hpp"
#include "support/scripted_transfers.hpp"

namespace gemmscope::test {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

struct Replay : Stage {
  Replay() {
    std::vector<Behaviour> ways;
    for (const std::string label : {"a", "b"}) {
      ways.push_back({.label = label,
                      .around = [this, label](const Problem& problem, const Operands&, int,
                                              const std::function<void()>& compute) {
                        if (transfers.open_ranges > 0)
                          calls.push_back(label + std::to_string(problem.n));
                        compute();
                      }});
    }
    add("raced", ways, Role::vendor);
    options.precisions = {"bf16"};
    options.kernels = {"raced"};
  }

  Case mlp_plan() {
    return plan_mlp({.batches = {2}, .features = 16, .hidden = 8, .classes = 3}, options, device,
                    kernels);
  }

  ScriptedTransfers transfers{device};
  std::vector<std::string> calls;
};

TEST_F(Replay, LaunchesEachNamedRowOnceInItsConfiguration) {
  options.filter = "-pipeline";
  replay(mlp_plan(), device, {{"layer1/2x8x16/bf16/raced", "b"}, {"mlp/2/bf16/raced", "a + b"}});
  EXPECT_THAT(calls, ElementsAre("b8", "a8", "b3"));
  EXPECT_THAT(transfers.ranges,
              ElementsAre("gemmscope", "layer1/2x8x16/bf16/raced", "mlp/2/bf16/raced"));
}

TEST_F(Replay, RunsAPipelineThoughItsMlpRowIsReplayedToo) {
  replay(mlp_plan(), device, {{"mlp/2/bf16/raced", "a + b"}, {"pipeline/2/bf16/overlap", ""}});
  EXPECT_THAT(transfers.ranges, IsSupersetOf({"mlp/2/bf16/raced", "pipeline/2/bf16/overlap"}));
}

}  // namespace
}  // namespace gemmscope::test
