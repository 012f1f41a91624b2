#include "verify/plugins/plugin_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/errors.hpp"
#include "verify/plugins/fresh_inputs.hpp"
#include "verify/verifier.hpp"

namespace gemmscope {
namespace {

constexpr std::string_view kOtherStream =
    "it works on another stream than the one that it is given, where the timer cannot see it";

bool is_zero(const Output& y) {
  const auto zero = [](auto value) { return value == 0; };
  return std::ranges::all_of(y.floats, zero) && std::ranges::all_of(y.doubles, zero) &&
         std::ranges::all_of(y.sums, zero);
}

class PluginChecks {
 public:
  PluginChecks(const Call& call, const WatchedCall& watch, OperandPool& pool,
               const Reference& reference)
      : call_(&call),
        watch_(&watch),
        pool_(&pool),
        reference_(&reference),
        device_(&pool.device()),
        problem_(&pool.layers().front()),
        operands_(&pool.sets(0).front()),
        bound_(problem_->precision->unit) {}

  PluginCheck run() {
    Fault fault = first_call();
    if (!fault) fault = check_capture();
    if (!fault) fault = replay();
    look_for_late_writes(fault.has_value());
    return {fault, bound_};
  }

  Fault run_again() {
    on_return_ = glimpse();
    const Burst once = record_once();
    const Fault fault = follows_inputs(once);
    return fault ? fault : check_on_fresh_inputs(*pool_, once);
  }

 private:
  /// A few of Y's elements, from its first to its last.
  using Glimpse = std::array<std::uint64_t, 64>;

  /// It is not recorded, so it may allocate, load code and wait for the device.
  Fault first_call() {
    pool_->poison();
    device_->synchronize();
    Refusal refusal;
    watch_->run(1, [&] {
      try {
        (*call_)(0, device_->stream());
      } catch (const Unsupported& declined) {
        refusal = declined.what();
      }
      on_return_ = glimpse();
      device_->drain();
    });
    if (Fault fault = pool_->repair_inputs()) return fault;
    if (refusal) throw Unsupported(*refusal);
    if (Fault fault = pool_->check_guards(0)) return fault;

    const Output y = pool_->read_output(0, 0);
    Fault fault = reference_->check(y, pool_->layers(), {&bound_, 1});
    if (!fault || bound_ != Unit::tensor_fp16) return fault;
    // Packed FP16 FMAs are as right a way to multiply as Tensor Cores are.
    bound_ = Unit::fp16;
    return reference_->check(y, pool_->layers(), {&bound_, 1});
  }

  /// Work on the given stream is only recorded, so whatever writes Y meanwhile ran on another.
  Fault check_capture() {
    if (device_->info().backend == Backend::cpu) return std::nullopt;
    pool_->poison();
    const std::uint64_t poisoned = pool_->output_checksum(0);
    CaptureCheck capture = CaptureCheck::fine;
    bool written = false;
    const auto work = [&] {
      capture = device_->check_capture(*call_);
      if (capture == CaptureCheck::unjoined) watch_->abandon(kOtherStream);
      if (capture == CaptureCheck::forbidden) return;
      device_->drain();
      written = pool_->output_checksum(0) != poisoned;
    };
    watch_->run(1, work, " while it was recorded, when it may neither synchronize nor allocate");
    if (capture == CaptureCheck::forbidden) refuse_to_record(poisoned);
    if (Fault fault = pool_->repair_inputs()) return fault;
    return written ? Fault(kOtherStream) : std::nullopt;
  }

  /// A kernel that waits often does so for its work on another stream, which is then the cause.
  [[noreturn]] void refuse_to_record(std::uint64_t poisoned) const {
    bool written = false;
    watch_->run(1, [&] {
      try {
        device_->drain();
        written = pool_->output_checksum(0) != poisoned;
      } catch (const DeviceError&) {
        written = false;  // It used the memory that it was refused.
      }
    });
    watch_->abandon(written ? kOtherStream
                            : "it synchronizes, allocates or frees after its first call, which a "
                              "CUDA graph cannot record");
  }

  Burst record_once() {
    return [this, recorded = watch_->record(*device_, *call_, 1)] {
      const double seconds = recorded();
      on_return_ = glimpse();
      return seconds;
    };
  }

  Fault replay() {
    const Burst once = record_once();
    look_for_late_writes(false);
    if (const Fault fault = Verifier(*pool_, *reference_, {bound_}).check(once, 1)) {
      look_for_late_writes(true);
      const std::string reason = name_relapse(*pool_, *fault);
      on_return_ = glimpse();
      return "in its second call, " + reason;
    }
    return follows_inputs(once);
  }

  Fault follows_inputs(const Burst& once) {
    const Precision& precision = *problem_->precision;
    const std::size_t x_bytes = elements(problem_->m, problem_->k) * size_of(precision.operand);
    const std::size_t w_bytes = elements(problem_->n, problem_->k) * size_of(precision.weight);
    if (Fault fault = follows("X", operands_->x, x_bytes, once)) return fault;
    once();
    return follows("W", operands_->w, w_bytes, once);
  }

  /// Y holds the right result and is not poisoned, so that neither the addresses nor Y itself tell
  /// the kernel that an input has changed.
  Fault follows(std::string_view name, const void* input, std::size_t bytes, const Burst& once) {
    look_for_late_writes(false);
    device_->fill(const_cast<void*>(input), std::byte{0}, bytes);
    once();
    const bool followed = is_zero(pool_->read_output(0, 0));
    pool_->repair_inputs();
    if (followed) return std::nullopt;
    return fmt::format("it leaves stale output: with zeros in {}, Y did not become zero", name);
  }

  /// On a CPU, where it takes less time than another thread needs to start.
  [[nodiscard]] Glimpse glimpse() const {
    Glimpse seen{};
    if (device_->info().backend != Backend::cpu) return seen;
    const std::size_t last = elements(problem_->m, problem_->n) - 1;
    const std::size_t size = size_of(problem_->y.type);
    for (std::size_t i = 0; i < seen.size(); ++i) {
      const std::size_t place = last - (last * i / (seen.size() - 1));
      std::memcpy(&seen[i], static_cast<const std::byte*>(operands_->y) + (place * size), size);
    }
    return seen;
  }

  /// A thread that is still at work could write to memory that the next row uses.
  void look_for_late_writes(bool was_wrong) const {
    if (device_->info().backend != Backend::cpu) return;
    constexpr double kPatienceSeconds = 0.2;
    const double end = device_->now() + (was_wrong ? kPatienceSeconds : 0);
    while (glimpse() == on_return_) {
      if (device_->now() >= end) return;
      device_->rest(1e-3);
    }
    watch_->abandon("it works on another thread after it has returned, which the timer misses");
  }

  const Call* call_;
  const WatchedCall* watch_;
  OperandPool* pool_;
  const Reference* reference_;
  Device* device_;
  const Problem* problem_;
  const Operands* operands_;
  Unit bound_;
  Glimpse on_return_{};  ///< As the latest call left Y.
};

}  // namespace

PluginCheck check_plugin(const Call& call, const WatchedCall& watch, OperandPool& pool,
                         const Reference& reference) {
  return PluginChecks(call, watch, pool, reference).run();
}

Fault check_plugin_again(const Call& call, const WatchedCall& watch, OperandPool& pool,
                         const Reference& reference) {
  return PluginChecks(call, watch, pool, reference).run_again();
}

std::string name_relapse(OperandPool& pool, const std::string& fault) {
  const std::uint64_t left = pool.output_checksum(0);
  pool.poison();
  return pool.output_checksum(0) == left ? "it leaves stale output: Y was not written" : fault;
}

}  // namespace gemmscope
