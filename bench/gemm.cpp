// gemmscope gemm: the study for any shapes.

#include <memory>

#include "bench/study_runner.hpp"
#include "bench/values.hpp"

namespace gemmscope {

Command gemm_command() {
  const auto request = std::make_shared<StudyRequest>();
  Command command{.name = "gemm",
                  .summary = "Study Y[M,N] = X[M,K] * W[N,K]^T for shapes such as 512x4096x1024",
                  .operands = "MxNxK..."};
  add_study_options(command, *request);
  add_plugin_options(command, request->plugins);
  command.run = [request](const Arguments& arguments) {
    const std::vector<Shape> shapes = parse_shapes(arguments.operands);
    return run_study_command(
        *request, arguments.benchmark_flags,
        [&](const StudyOptions& options, Device& device, std::span<const Kernel> kernels) {
          return plan_shapes(shapes, options, device, kernels);
        });
  };
  return command;
}

}  // namespace gemmscope
