#pragma once

// The device memory that kernels run on: rings of copies of each operand, and guarded outputs.

#include <cstdint>
#include <span>
#include <vector>

#include "core/device.hpp"
#include "core/problem.hpp"
#include "study/compare.hpp"
#include "study/inputs.hpp"

namespace gemmscope {

/// Data is out of the last-level cache once this much else has passed through it.
std::size_t cold_distance(const DeviceInfo& device);

class Rig {
 public:
  /// Makes `sets` operand sets, or fewer if memory is short. Two sets share a copy of an operand
  /// only if more than `cold_distance` of its other copies lie between them. `inputs` must outlive
  /// the rig.
  Rig(Device& device, std::span<const Problem> layers, const Inputs& inputs, std::size_t sets);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] std::span<const Problem> layers() const { return layers_; }
  [[nodiscard]] std::size_t set_count() const { return sets_.front().size(); }
  [[nodiscard]] std::span<const Operands> sets(std::size_t layer) const { return sets_[layer]; }
  /// Empty unless there are two layers.
  [[nodiscard]] std::span<const MlpOperands> mlp_sets() const { return mlp_sets_; }

  /// The set's X. Whatever is written there must be what it held, or it counts as changed.
  [[nodiscard]] void* input(std::size_t set) const;

  /// A rig to launch on but not to check, whose sets are `count` runs of `rows` rows of this one's
  /// first set, from row `first` on. Each must start at a multiple of 256 rows, for its alignment.
  [[nodiscard]] Rig slices(std::int64_t first, std::int64_t rows, std::int64_t count) const;

  /// Fills every output, and the guards around it, with NaN.
  void poison();
  /// Names an input that has changed, and puts it back as it was.
  Fault repair_inputs();
  /// Names a guard of this set that has been written to.
  [[nodiscard]] Fault check_guards(std::size_t set) const;

  /// The last layer's output. It is valid until the next call.
  std::span<const float> read_output(std::size_t set);
  [[nodiscard]] std::uint64_t output_checksum(std::size_t set) const;

 private:
  struct Ring {
    Buffer memory;
    std::size_t bytes = 0;  ///< Of one copy.
    std::size_t guard = 0;  ///< Before and after each copy.
    std::size_t stride = 0;
    std::size_t copies = 0;

    [[nodiscard]] std::byte* at(std::size_t set) const {
      return memory.get() + guard + (set % copies * stride);
    }
    [[nodiscard]] std::size_t span_bytes() const {
      return ((copies - 1) * stride) + bytes + (2 * guard);
    }
  };
  struct Input {
    const char* name = nullptr;
    Ring ring;
    const Matrix* matrix = nullptr;  ///< Null for a bias.
    std::span<const float> bias;
    std::uint64_t checksum = 0;
  };

  std::size_t lay_out(const Inputs& inputs, std::size_t sets);
  void load(Input& input);

  Device* device_;
  std::vector<Problem> layers_;
  std::vector<Input> inputs_;  ///< X, then each layer's W and bias.
  std::vector<Ring> outputs_;  ///< One for each layer.
  std::vector<std::vector<Operands>> sets_;
  std::vector<MlpOperands> mlp_sets_;
  std::vector<std::byte> raw_output_;
  std::vector<float> output_;
};

}  // namespace gemmscope
