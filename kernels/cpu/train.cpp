// The parts of a training step on the CPU that are bound by memory: the batch, its cast, and Adam.

#include "kernels/cpu/train.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/host_transfers.hpp"
#include "core/numeric/numbers.hpp"
#include "core/parallel.hpp"
#include "cpu/threads.hpp"
#include "cpu/widest.hpp"

namespace gemmscope::cpu {
namespace {

/// Adam's values are still in the cache when their 16-bit copy is made.
constexpr std::int64_t kRun = 2048;

Work prepare_gather(const Gather& gather, Device& /*device*/) {
  std::array<float, 256> table{};
  for (std::size_t pixel = 0; pixel < table.size(); ++pixel) {
    table[pixel] = Normalization{gather.mean, gather.std}(static_cast<std::uint8_t>(pixel));
  }
  return [gather, table](Stream /*stream*/) {
    in_blocks(gather.batch, 1, gather.features, [&](std::int64_t row, std::int64_t /*count*/) {
      const std::uint8_t* image = gather.pixels + gather.picks[row] * gather.features;
      std::transform(image, image + gather.features, gather.x + row * gather.features,
                     [&](std::uint8_t pixel) { return table[pixel]; });
    });
  };
}

void transpose_columns(const Cast& cast, std::int64_t first, std::int64_t count) {
  float line[kBlock];
  for (std::int64_t top = 0; top < cast.padded; top += kBlock) {
    const std::int64_t length = std::min(kBlock, cast.padded - top);
    for (std::int64_t column = first; column < first + count; ++column) {
      for (std::int64_t i = 0; i < length; ++i) {
        line[i] = top + i < cast.batch ? cast.x[(top + i) * cast.features + column] : 0;
      }
      store(line, length, cast.type, cast.transposed, column * cast.padded + top);
    }
  }
}

Work prepare_cast(const Cast& cast, Device& /*device*/) {
  return [cast](Stream /*stream*/) {
    if (cast.plain != nullptr) {
      in_blocks(cast.batch * cast.features, kRun, 1, [&](std::int64_t first, std::int64_t count) {
        store(cast.x + first, count, cast.type, cast.plain, first);
      });
    }
    if (cast.transposed != nullptr) {
      in_blocks(cast.features, kBlock, cast.padded, std::bind_front(transpose_columns, cast));
    }
  };
}

/// What is the same for every element in one update.
struct Update {
  Adam adam;
  float unscale;
  float stride;     ///< The rate over the mean's bias.
  float root_bias;  ///< One over the root of the square's.

  void operator()(float* __restrict value, float* __restrict mean, float* __restrict square,
                  const float* __restrict gradient, std::int64_t count) const {
    const Update own = *this;  // Which no store can alias.
    for (std::int64_t i = 0; i < count; ++i) {
      const float g = gradient[i] * own.unscale;
      mean[i] = own.adam.beta1 * mean[i] + (1 - own.adam.beta1) * g;
      square[i] = own.adam.beta2 * square[i] + (1 - own.adam.beta2) * g * g;
      value[i] -= own.stride * mean[i] / (std::sqrt(square[i]) * own.root_bias + own.adam.epsilon);
    }
  }
};

Work prepare_adam(const Parameter& parameter, const float* gradient, const Adam& adam,
                  const StepState* state, Device& /*device*/) {
  return [=](Stream /*stream*/) {
    if (state->overflow != 0) return;
    const auto bias = [&](double beta) { return 1 - std::pow(beta, state->steps + 1); };
    const Update update{.adam = adam,
                        .unscale = 1 / state->loss_scale,
                        .stride = static_cast<float>(state->pace * adam.rate / bias(adam.beta1)),
                        .root_bias = static_cast<float>(1 / std::sqrt(bias(adam.beta2)))};
    in_blocks(parameter.count, kRun, 1, [&](std::int64_t first, std::int64_t count) {
      in_widest_vectors([&] {
        update(parameter.value + first, parameter.mean + first, parameter.square + first,
               gradient + first, count);
      });
      if (parameter.copy == nullptr) return;
      store(parameter.value + first, count, parameter.copy_type, parameter.copy, first);
    });
  };
}

Work prepare_advance(StepState* state, bool scales_loss, Device& /*device*/) {
  return [=](Stream /*stream*/) { state->advance(scales_loss); };
}

const StepOpsRegistration kRegistration({.backend = Backend::cpu,
                                         .gather = prepare_gather,
                                         .cast = prepare_cast,
                                         .head = prepare_head,
                                         .adam = prepare_adam,
                                         .advance = prepare_advance});

}  // namespace

void in_blocks(std::int64_t total, std::int64_t block, std::int64_t weight,
               const std::function<void(std::int64_t, std::int64_t)>& work) {
  constexpr std::size_t kLeastShared = std::size_t{1} << 16U;
  share_out(ceil_div(total, block), ceil_div(kLeastShared, block * weight),
            [&](std::size_t begin, std::size_t end) {
              for (std::size_t index = begin; index < end; ++index) {
                const std::int64_t first = static_cast<std::int64_t>(index) * block;
                work(first, std::min(block, total - first));
              }
            });
}

void store(const float* values, std::int64_t count, Type type, void* array, std::int64_t place) {
  encode({values, values + count}, type, static_cast<std::byte*>(array) + place * size_of(type));
}

}  // namespace gemmscope::cpu
