#pragma once

// The compiled forms of `wgmma`.
//
// A program runs several GEMMs in turn, and their code must fit the instruction cache together:
// each miss goes to DRAM. So the usual 16-bit product has small kernels of its own, with one
// epilogue each. They come in many tiles. Experts, transposed operands and rarer epilogues come in
// fewer.

#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/row_store.cuh"
#include "kernels/sm90/staged_store.cuh"

namespace gemmscope::gpu {

/// The tiles of a format that is not tuned to every batch.
template <typename Step, template <typename> typename Epilogue, typename... More>
std::vector<Variant> basic_variants() {
  return hopper_variants<Step, Epilogue, Sides<64, 16>, Sides<64, 32>, Sides<64, 64>,
                         Sides<64, 128>, Sides<128, 64>, Sides<128, 128>, Sides<128, 192>,
                         Sides<128, 256>, More...>();
}

template <typename Format>
std::vector<Variant> usual_variants() {
  return joined(
      hopper_variants<
          Usual<Format>, RowStore, Sides<64, 16>, Sides<64, 32>, Sides<64, 48>, Sides<64, 64>,
          Sides<64, 80>, Sides<64, 96>, Sides<64, 112>, Sides<64, 128>, Sides<64, 176>,
          Sides<128, 64>, Sides<128, 80>, Sides<128, 96>, Sides<128, 112>, Sides<128, 128>,
          Sides<128, 144>, Sides<128, 160>, Sides<128, 176>, Sides<128, 192>, Sides<128, 208>,
          Sides<128, 224>, Sides<128, 256>, Sides<192, 112>, Sides<192, 144>, Sides<192, 192>,
          PingPong<128, 112>, PingPong<128, 128>, PingPong<128, 160>, PingPong<128, 192>>(),
      hopper_variants<Usual<Format>, TmaStore, Sides<64, 16>, Sides<64, 32>, Sides<64, 48>,
                      Sides<64, 64>, Sides<64, 80>, Sides<64, 112>, Sides<64, 128>, Sides<128, 64>,
                      Sides<128, 80>, Sides<128, 112>, Sides<128, 128>, Sides<128, 144>,
                      Sides<128, 160>, Sides<128, 176>, Sides<128, 208>, Sides<128, 256>,
                      Sides<192, 112>, Sides<192, 160>, Sides<192, 176>>());
}

template <typename Format>
std::vector<Variant> general_variants() {
  return joined(
      hopper_variants<General<Format>, RowStore, Sides<64, 64>, Sides<64, 128>, Sides<64, 192>,
                      Sides<128, 64>, Sides<128, 128>, Sides<128, 192>, Sides<128, 256>,
                      Sides<192, 192>, PingPong<128, 64>, PingPong<128, 128>, PingPong<128, 192>>(),
      basic_variants<General<Format>, PlainStore, PingPong<128, 128>, PingPong<128, 192>>());
}

// Each is in a file of its own, so that they compile side by side.
std::vector<Variant> fp16_variants();
std::vector<Variant> bf16_variants();
std::vector<Variant> variants_in_8_bits(const Problem& problem);
std::vector<Variant> block_scaled_variants();
std::vector<Variant> variants_in_32_bits(const Problem& problem);
std::vector<Variant> packed_variants(const Problem& problem);

}  // namespace gemmscope::gpu
