#pragma once

// How a call's operands become the matrices that a kernel reads.

#include <functional>
#include <map>
#include <span>

#include "core/device.hpp"
#include "kernels/common/job.hpp"

namespace gemmscope::gpu {

struct Supplies {
  Matrix x;
  Matrix w;
  Scales scales;
  bool row_scales = false;
};

/// Enqueues whatever a call needs before its kernel. That is part of the timed call.
using Supplier = std::function<Supplies(const Operands&, Stream)>;

/// Does what can be done ahead of time, for each of the sets.
using Supply = Supplier (*)(const Problem&, std::span<const Operands> sets, Device&);

/// The operands as they lie. If a row is not whole chunks, each call first copies both into rows
/// that are filled up with zeros: the slow path for a K that breaks alignment.
Supplier supply_plain(const Problem& problem, std::span<const Operands> sets, Device& device);

/// The same for X alone.
std::function<Matrix(const void* x, Stream)> whole_chunks(std::int64_t rows, std::int64_t row_bytes,
                                                          Device& device);

/// FP32 operands as FP16 halves, in rows where `kRun` high ones and `kRun` low ones take turns.
/// W is split ahead of time, and X in each call.
template <int kRun>
Supplier supply_split(const Problem& problem, std::span<const Operands> sets, Device& device);

/// Weights in another layout. Each copy of W gets its own, or cold operands would find theirs in
/// the cache.
class PackedWeights {
 public:
  using Pack = std::function<void(const Operands& from, std::byte* to)>;

  PackedWeights(std::span<const Operands> sets, std::size_t bytes, Device& device,
                const Pack& pack);

  [[nodiscard]] std::byte* of(const Operands& operands) const { return copies_.at(operands.w); }

 private:
  Buffer memory_;
  std::map<const void*, std::byte*> copies_;
};

}  // namespace gemmscope::gpu
