// gemmscope train

#include "bench/command.hpp"
#include "core/errors.hpp"

namespace gemmscope {

Command train_command() {
  return {.name = "train", .summary = "Not available yet", .run = [](const Arguments&) -> Exit {
            throw InputError("this build has no 'train' command");
          }};
}

}  // namespace gemmscope
