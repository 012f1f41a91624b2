#include "verify/operands/arrange.hpp"

#include <algorithm>
#include <vector>

#include "core/parallel.hpp"

namespace gemmscope {
namespace {

struct Arrangement {
  std::size_t batch = 0;
  std::size_t rows = 0;  ///< Of one matrix, as it is given.
  std::size_t k = 0;
  bool shared = false;  ///< One matrix is given for the whole batch.
  bool transposed = false;
};

template <typename Word>
void arrange(Device& device, const Arrangement& how, void* data) {
  const std::size_t area = how.rows * how.k;
  std::vector<Word> from(how.shared ? area : how.batch * area);
  std::vector<Word> to(how.batch * area);
  device.download(from.data(), data, from.size() * sizeof(Word));

  // A band of rows at a time, so that a transposition writes whole cache lines.
  const std::size_t band = how.transposed ? 64 : 1;
  const std::size_t bands = ceil_div(how.rows, band);
  const std::size_t row_step = how.transposed ? 1 : how.k;
  const std::size_t k_step = how.transposed ? how.rows : 1;
  const auto move_bands = [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const std::size_t matrix = task / bands;
      const std::size_t top = task % bands * band;
      const std::size_t bottom = std::min(top + band, how.rows);
      const Word* source = &from[how.shared ? 0 : matrix * area];
      std::size_t turned = matrix % how.k;
      for (std::size_t p = 0; p < how.k; ++p) {
        Word* target = &to[(matrix * area) + (turned * k_step)];
        for (std::size_t row = top; row < bottom; ++row) {
          target[row * row_step] = source[(row * how.k) + p];
        }
        if (++turned == how.k) turned = 0;
      }
    }
  };
  parallel_for(how.batch * bands, ceil_div(std::size_t{1} << 17U, band * how.k), move_bands);
  device.upload(data, to.data(), to.size() * sizeof(Word));
}

void arrange(Device& device, const Arrangement& how, Type type, void* data) {
  if (how.batch == 1 && !how.transposed) return;
  switch (size_of(type)) {
    case 1:
      arrange<std::uint8_t>(device, how, data);
      break;
    case 2:
      arrange<std::uint16_t>(device, how, data);
      break;
    case 4:
      arrange<std::uint32_t>(device, how, data);
      break;
    default:
      arrange<std::uint64_t>(device, how, data);
  }
}

std::size_t count(std::int64_t side) { return static_cast<std::size_t>(side); }

}  // namespace

void arrange_x(Device& device, const Problem& problem, void* x) {
  arrange(device,
          {count(problem.batch), count(problem.m), count(problem.k), false, problem.x.transposed},
          problem.x.type, x);
}

void arrange_w(Device& device, const Problem& problem, void* w) {
  arrange(device,
          {count(problem.batch), count(problem.n), count(problem.k), true, problem.w.transposed},
          problem.w.type, w);
}

}  // namespace gemmscope
