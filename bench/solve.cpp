// gemmscope solve

#include "bench/command.hpp"
#include "core/errors.hpp"

namespace gemmscope {

Command solve_command() {
  return {.name = "solve", .summary = "Not available yet", .run = [](const Arguments&) -> Exit {
            throw InputError("this build has no 'solve' command");
          }};
}

}  // namespace gemmscope
