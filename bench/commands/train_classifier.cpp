// gemmscope train --data DIR -o FILE

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/commands/train.hpp"
#include "bench/console.hpp"
#include "bench/run/environment.hpp"
#include "bench/run/outputs.hpp"
#include "cases/gemm/plan.hpp"
#include "core/errors.hpp"
#include "os/os.hpp"
#include "report/names.hpp"
#include "report/render/wrap.hpp"

namespace gemmscope {
namespace {

namespace fs = std::filesystem;

TrainingOptions options_of(const TrainRequest& request) {
  TrainingOptions options = request.training;
  const StudyOptions& study = request.study.options;
  if (request.sizes.batches.size() > 1) throw InputError("training takes one --batch");
  if (study.precisions.size() > 1 || study.precisions != study.named_precisions()) {
    throw InputError("training takes one --precision");
  }
  if (!request.sizes.batches.empty()) options.batch = request.sizes.batches.front();
  if (!study.precisions.empty()) options.precision = &step_precision(study.precisions.front());
  options.hidden = request.sizes.hidden.value_or(options.hidden);
  options.seed = study.seed;
  return options;
}

void check_weights_name(const fs::path& path) {
  if (path.extension() != ".safetensors") {
    throw InputError(
        fmt::format("cannot write '{}': a file of weights ends in .safetensors", path.string()));
  }
}

std::vector<Method> chosen_methods(const StudyOptions& options, Device& device) {
  check_names(options, registered_kernels(), device.info());
  std::vector<Method> methods = methods_of(registered_kernels(), step_ops(device.info().backend));
  std::erase_if(methods, [&](const Method& method) {
    return !options.kernels.empty() && std::ranges::count(options.kernels, method.name) == 0;
  });
  return methods;
}

std::string heading(const Trainer& trainer, const Images& images, const fs::path& folder,
                    const DeviceInfo& device) {
  const TrainingOptions& options = trainer.options();
  return field("Device", device_title(device)) +
         field("Data", fmt::format("{} images of {}, with mean {} and std {}", images.count(),
                                   (folder / "train_X.bin").string(), options.mean, options.std)) +
         field("Network", fmt::format("{} > {} > {}, in {} on {}{}", kStl10Features, options.hidden,
                                      kStl10Classes, options.precision->name, trainer.method().name,
                                      options.simulated ? fmt::format(", through simulated {}",
                                                                      options.simulated->name)
                                                        : "")) +
         field("Adam", fmt::format("rate {}, batch {}, epochs {}, seed {}", *options.rate,
                                   options.batch, options.epochs, options.seed));
}

std::string epoch_text(const Epoch& epoch) {
  return fmt::format("loss {:.4f}, top-1 {:.1f}% on the training images", epoch.loss,
                     epoch.top1_pct);
}

}  // namespace

Exit train_classifier(const TrainRequest& request) {
  const TrainingOptions options = options_of(request);
  const fs::path& path = request.weights.value();
  check_weights_name(path);
  Outputs outputs;
  outputs.claim(path, "-o", kWeightsFile);
  const fs::path folder = stl10_folder(request.data.value(), "train");
  const Images images = read_stl10(folder, "train", std::numeric_limits<std::size_t>::max());
  const Environment environment = clean_environment();
  const auto [device, fallback_note] = open_device(request.study.device);
  const double start = device->now();
  Trainer trainer(*device, images, options, chosen_methods(request.study.options, *device));

  console::outlive_reader();
  if (fallback_note) console::note(*fallback_note);
  std::ranges::for_each(environment.warnings, console::warning);
  os::catch_interrupts();
  console::print(heading(trainer, images, folder, device->info()));
  Epoch last;
  const std::optional<Network> network = trainer.run(
      [&](const Epoch& epoch) {
        last = epoch;
        console::progress(
            fmt::format("[{}/{}] {}", epoch.number, options.epochs, epoch_text(epoch)));
      },
      os::interrupt_token());
  if (!network) {
    console::note("interrupted: no file was written");
    return Exit::interrupted;
  }
  write_network(path, *network);

  if (last.loss > std::log(network->classes)) {
    console::warning("the last epoch's loss is no better than a guess's: see --epochs and --rate");
  }
  const StepState state = trainer.state();
  std::string text = field("Last", epoch_text(last));
  if (trainer.options().precision->operand == Type::f16) {
    text += field("Scaling", fmt::format("the loss scale ended at {}; {} steps overflowed",
                                         state.loss_scale, state.skipped));
  }
  console::print(text +
                 field("Wrote", fmt::format("{}, after {} updates and {:.1f} s", path.string(),
                                            state.steps, device->now() - start)));
  return Exit::done;
}

}  // namespace gemmscope
