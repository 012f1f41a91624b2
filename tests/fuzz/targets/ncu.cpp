// What Nsight Compute prints.

#include "io/ncu.hpp"

#include <cmath>

#include "fuzz/targets/target.hpp"

namespace gemmscope::fuzz {
namespace {

void read(std::string_view input) {
  ncu_failure(input);
  try {
    const std::vector<ProfiledLaunch> launches = parse_ncu(input);
    for (const ProfiledLaunch& launch : launches) {
      require(std::isfinite(launch.counters.time_us.value_or(0)), "a time is finite");
    }
    call_of(launches);
  } catch (const DeviceError& error) {
    // A damaged table is the tool's fault and not the user's, so this is how it is refused.
    throw InputError(error.what());
  }
}

std::vector<std::string> seeds() {
  return {
      "==PROF== Connected to process 7\n"
      R"("ID","thread Domain:Push/Pop_Range:Msg","Kernel Name","gpu__time_duration.sum",)"
      R"("sm__throughput.avg.pct_of_peak_sustained_elapsed","launch__registers_per_thread")"
      "\r\n"
      R"("","","","ns","%","")"
      "\r\n"
      R"("0","7 ""<default domain>:gemmscope:none"" ""<default domain>:a/b:none""",)"
      R"x("void a<(E)1>(int, f (*)())","3,000","80.5","n/a")x"
      "\r\n",
      "==ERROR== driver resource was unavailable\n==ERROR== LibraryNotLoaded\n"};
}

}  // namespace

const Target kNcu{"ncu", read, seeds};

}  // namespace gemmscope::fuzz
