#include "cases/mlp/classify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cases/gemm/choice.hpp"
#include "cases/mlp/case.hpp"
#include "cases/mlp/inputs.hpp"
#include "core/errors.hpp"
#include "verify/emulate.hpp"
#include "verify/verifier.hpp"

namespace gemmscope {
namespace {

/// One call of the kernel's best configuration that is right. If there is none, it is empty and
/// `logits` says why.
Burst verified_call(const Session& session, const Kernel& kernel, OperandPool& pool,
                    const Reference& rounded, TestLogits& logits) {
  try {
    Fault first_fault;
    for (const Candidate& candidate : shortlist(kernel, pool, session, nullptr)) {
      Burst once = pool.device().record(candidate.prepare(), 1, {.graph = candidate.capturable});
      const Fault fault = Verifier(pool, rounded, candidate.units).check(once, 1);
      if (!fault) return once;
      if (!first_fault) first_fault = fault;
    }
    logits.fault = first_fault;
  } catch (const Unsupported& refusal) {
    logits.refusal = refusal.what();
  }
  return {};
}

}  // namespace

Classifier::Classifier(const Session& session, std::span<const Kernel* const> references,
                       const MlpOptions& mlp, std::vector<Layer> layers)
    : session_(&session),
      references_(references),
      mlp_(&mlp),
      layers_(std::move(layers)),
      batch_(mlp_->scoring_batch()) {}

TestLogits Classifier::by_reference() const {
  const std::vector<Problem> problems =
      mlp_layers({batch_, mlp_->hidden, mlp_->features}, mlp_->classes, precision_named("fp32"));
  TestLogits logits;
  for (std::int64_t first = 0; has_batch_at(first) && !logits.refusal; first += batch_) {
    const Reference reference(session_->device(), references_, problems, batch_at(first),
                              Rounding::none);
    append(logits, {.floats = reference.fp32()});
  }
  return logits;
}

TestLogits Classifier::by_emulation(std::span<const Problem> problems) const {
  TestLogits logits;
  for (std::int64_t first = 0; has_batch_at(first) && !logits.refusal; first += batch_) {
    const Emulation emulation =
        emulate(session_->device(), references_, resized(problems), batch_at(first));
    logits.refusal = emulation.overflow;
    append(logits, {.floats = emulation.y});
  }
  return logits;
}

std::vector<TestLogits> Classifier::by_kernels(std::span<const Problem> problems,
                                               std::span<const Kernel* const> kernels) const {
  std::map<std::int64_t, std::vector<const Kernel*>> by_batch;
  for (const Kernel* kernel : kernels)
    by_batch[std::min(batch_, kernel->most_rows)].push_back(kernel);
  std::vector<TestLogits> all(kernels.size());
  for (const auto& [batch, chosen] : by_batch) {
    Classifier fitted = *this;
    fitted.batch_ = batch;
    std::vector<TestLogits> found = fitted.in_whole_batches(problems, chosen);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (found[i].fault)
        found[i].fault = fmt::format("on {} test images, {}", batch, *found[i].fault);
      all[std::ranges::find(kernels, chosen[i]) - kernels.begin()] = std::move(found[i]);
    }
  }
  return all;
}

std::vector<TestLogits> Classifier::in_whole_batches(std::span<const Problem> problems,
                                                     std::span<const Kernel* const> kernels) const {
  Device& device = session_->device();
  const std::vector<Problem> layers = resized(problems);
  const Inputs inputs = batch_at(0);
  const Reference rounded(device, references_, layers, inputs,
                          rounding_for(*layers.front().precision));
  std::vector<TestLogits> all(kernels.size(), {.refusal = rounded.overflow(layers)});
  if (all.front().refusal) return all;

  OperandPool pool(device, layers, inputs, 1);
  std::vector<Burst> calls(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    calls[i] = verified_call(*session_, *kernels[i], pool, rounded, all[i]);
  }
  for (std::int64_t first = 0; has_batch_at(first); first += batch_) {
    if (first > 0) {
      const Matrix x = batch_at(first).x;
      pool.cast_input(0, x);
      device.synchronize();
    }
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (!calls[i] || all[i].refusal) continue;
      // Or else a kernel that wrote nothing would be given the logits of the one before it.
      pool.poison();
      calls[i]();
      append(all[i], pool.read_output(1, 0));
    }
  }
  return all;
}

std::vector<Problem> Classifier::resized(std::span<const Problem> problems) const {
  std::vector<Problem> layers(problems.begin(), problems.end());
  for (Problem& layer : layers) layer.m = batch_;
  return layers;
}

Inputs Classifier::batch_at(std::int64_t first) const {
  return {.x = test_images(session_->device(), *mlp_, first, batch_), .layers = layers_};
}

bool Classifier::has_batch_at(std::int64_t first) const {
  session_->check_stop();
  return first < std::ssize(mlp_->labels);
}

/// The last batch is filled up with the first images, which do not count twice.
void Classifier::append(TestLogits& logits, const Output& y) const {
  const auto classes = static_cast<std::size_t>(mlp_->classes);
  for (std::size_t i = 0; i < y.size() && logits.values.size() < mlp_->labels.size() * classes;
       ++i) {
    const auto value = static_cast<float>(y[i]);
    if (!std::isfinite(value)) {
      logits.refusal =
          fmt::format("a logit of image {} is not finite", logits.values.size() / classes);
      return;
    }
    logits.values.push_back(value);
  }
}

}  // namespace gemmscope
