#pragma once

// The constants of the cost model. They are fitted for the order that they put plans in, so none is
// a measurement of the hardware. scripts/fit-costs prints new ones for the GPU that it runs on.

namespace gemmscope::gpu {

/// Delays are in SM clocks, and rates in bytes per clock and SM.
struct Costs {
  double start_delay;           ///< That every plan has.
  double load_delay;            ///< Of a stage, with DRAM busy.
  double piece_delay;           ///< To fill and drain the ring.
  double pair_delay;            ///< To start and end a pair of blocks.
  double neighbour_delay;       ///< For each further block on an SM.
  double cache_reduce_delay;    ///< To add up the parts of a tile in L2,
  double cluster_reduce_delay;  ///< or in a cluster,
  double crowd_delay;           ///< and more once clusters must cover the whole GPU.
  double part_delay;
  double sigmoid_delay;     ///< For each sum.
  double expand_delay;      ///< Of each column of packed weights.
  double transposed_delay;  ///< The least that a column takes if a lone block reads it transposed.
  double sm_rate;
  double cache_rate;
  double part_rate;
  double cluster_part_rate;
  double expand_rate;  ///< In weights.
  double plain_store_rate;
  double tma_store_rate;
  double row_store_rate;
  double misaligned_cost;  ///< Of rows that do not start on a cache line.
  double clustered_cost;   ///< Of L2's traffic, if clusters share K: fewer of their loads merge.
  double short_run_cost;   ///< What DRAM loses when it is read 128 bytes to a row.
  double cache_drag;       ///< The share of L2's time that nothing else hides.
  double merging;          ///< From 0 to 1: how fully the loads of one GPC are merged.
  double usable_cache;
  double inefficiency;    ///< The weight of what a tile's main loop falls short of the peak.
  double idle_gain;       ///< How much faster SMs run for each that is idle, as power allows.
  double ping_pong_cost;  ///< Of its main loop.
  double pair_cost;
  double sharpness;  ///< How well limits overlap that are close to each other.
};

/// For `simt` and `mma`.
extern const Costs kRingCosts;
/// For the kernels on Hopper's pipeline.
extern const Costs kHopperCosts;

}  // namespace gemmscope::gpu
