#pragma once

// How a call's operands become the matrices that a kernel reads.

#include <functional>

#include "core/kernel.hpp"
#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

struct KernelOperands {
  ChunkRows x;
  ChunkRows w;
  Scales scales;
  bool row_scales = false;
};

/// Enqueues whatever a call needs before its kernel. That is part of the timed call.
using Preparer = std::function<KernelOperands(const Operands&, Stream)>;

struct OperandPrep {
  Preparer (*prepare)(const Problem&, Device&) = nullptr;
  /// What is done to W ahead of time. Null if the kernel reads it as it lies.
  PackedWeights (*pack)(const Problem&, const Operands&, Device&) = nullptr;
};

Preparer prepare_plain(const Problem& problem, Device& device);

/// The operands as they lie. If a row is not whole chunks, each call first copies both into rows
/// that are filled up with zeros: the slow path for a K that breaks alignment.
inline constexpr OperandPrep kPlainOperands{prepare_plain};

/// The same for X alone.
std::function<ChunkRows(const void* x, Stream)> whole_chunks(std::int64_t rows,
                                                             std::int64_t row_bytes,
                                                             Device& device);

template <int kRun>
Preparer prepare_split(const Problem& problem, Device& device);
template <int kRun>
PackedWeights pack_split(const Problem& problem, const Operands& from, Device& device);

/// FP32 operands as FP16 halves, in rows where `kRun` high ones and `kRun` low ones take turns.
/// W is split ahead of time unless it is live, and X in each call.
template <int kRun>
inline constexpr OperandPrep kSplitOperands{prepare_split<kRun>, pack_split<kRun>};

}  // namespace gemmscope::gpu
