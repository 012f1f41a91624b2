// gemmscope mlp: the STL-10 study.

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "bench/study_runner.hpp"
#include "bench/values.hpp"
#include "core/errors.hpp"
#include "io/stl10.hpp"
#include "study/calibrate.hpp"

namespace gemmscope {
namespace {

struct MlpRequest {
  StudyRequest study;
  MlpOptions mlp;
  std::optional<std::filesystem::path> data;
};

float parse_std(const std::string& value) {
  const float std = parse_real(value, "--std");
  if (std <= 0) throw InputError(fmt::format("--std must be above 0, not '{}'", value));
  return std;
}

bool calibrates(const StudyOptions& options) {
  return std::ranges::any_of(precisions(), [&](const Precision& precision) {
    return options.wants(precision) &&
           needs_calibration(problem_of({}, precision, options.quantizing));
  });
}

/// A folder may hold the test images alone.
void read_training_images(const std::filesystem::path& folder, MlpOptions& mlp) {
  const std::filesystem::path file = folder / "train_X.bin";
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return;
  mlp.training_pixels = read_stl10(folder, "train", kCalibrationImages).pixels;
  mlp.training_source = file.string();
}

Plan plan(const MlpRequest& request, const StudyOptions& options, Device& device) {
  MlpOptions mlp = request.mlp;
  mlp.keep_logits = request.study.logits.has_value();
  if (request.data) {
    const std::int64_t most = std::ranges::max(
        mlp.batches.empty() ? default_batches(device.info().backend) : mlp.batches);
    const std::filesystem::path folder = stl10_folder(*request.data, "test");
    mlp.pixels = read_stl10(folder, "test", static_cast<std::size_t>(most)).pixels;
    mlp.pixel_source = (folder / "test_X.bin").string();
    if (calibrates(options)) read_training_images(folder, mlp);
  }
  return plan_mlp(std::move(mlp), options, device);
}

}  // namespace

Command mlp_command() {
  const auto request = std::make_shared<MlpRequest>();
  MlpOptions& mlp = request->mlp;
  Command command{.name = "mlp",
                  .summary = "Study an MLP on STL-10: each layer, the whole, and host to host"};
  command.options = {
      {"--data", "DIR", "Folder of STL-10's test and train files (default: synthetic images)",
       [request](const std::string& value) { request->data = value; }},
      {"--batch", "LIST", "Batch sizes, such as 1,64,512 (the default depends on the device)",
       [&mlp](const std::string& value) {
         for (const std::int64_t batch : parse_sizes(value, "--batch")) {
           if (std::ranges::count(mlp.batches, batch) == 0) mlp.batches.push_back(batch);
         }
       }},
      {"--hidden", "N", fmt::format("Width of the hidden layer (default {})", mlp.hidden),
       [&mlp](const std::string& value) { mlp.hidden = parse_size(value, "--hidden"); }},
      {"--mean", "X", "The input is (pixel / 255 - mean) / std (default 0)",
       [&mlp](const std::string& value) { mlp.mean = parse_real(value, "--mean"); }},
      {"--std", "X", "See --mean (default 1)",
       [&mlp](const std::string& value) { mlp.std = parse_std(value); }},
      {"--save-logits", "FILE.npy", "Write the logits; needs one --batch and one --precision",
       [request](const std::string& value) { request->study.logits = value; }},
  };
  add_study_options(command, request->study);
  command.run = [request](const Arguments& arguments) {
    return run_study_command(request->study, arguments.benchmark_flags,
                             std::bind_front(plan, std::cref(*request)));
  };
  return command;
}

}  // namespace gemmscope
