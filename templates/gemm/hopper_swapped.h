// GEMM for small m on Hopper. It computes c transposed: the weights fill wgmma's 64 rows, and m is
// its width, which may be as little as 8. A cluster splits K to put more blocks on the memory.
#pragma once

#include "common/hopper/main_loop.h"
#include "common/hopper/swapped_epilogue.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::gemm {

template <class Config>
class WgmmaSwapped {
  using T = Element<Config::dtype>;
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 block_k = Config::block_k;
  static constexpr i32 consumer_warps = block_n / 16;

  using Stage = hopper::OperandStage<hopper::SwizzledTile<T, block_n, block_k>,
                                     hopper::SwizzledTile<T, block_m, block_k>>;
  using Loop = hopper::MainLoop<Stage, Config::stages>;
  using Epilogue = hopper::SwappedEpilogue<block_m, consumer_warps, Config::split_k>;
  static_assert(block_n % hopper::wgmma_rows == 0);
  static_assert(Config::threads == (consumer_warps + 1) * wave_size);

 public:
  struct Shared {
    typename Loop::Ring ring;
    Epilogue epilogue;
  };

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    const i32 warp = wave_id();
    const hopper::Corner tile{block_y() * block_m, block_x() / Config::split_k * block_n};
    const hopper::Steps steps = hopper::split_steps<Config::split_k>(cdiv(arguments.k, block_k));
    if (warp == 0 && hopper::elect_one()) {
      shared.ring.init(1, consumer_warps);
      shared.epilogue.init();
      hopper::publish_barriers();
    }
    if (warp == consumer_warps && hopper::elect_one()) prefetch(arguments, tile, steps);
    barrier();
    shared.epilogue.start();

    if (warp < consumer_warps) {
      consume(arguments, shared, tile, steps, warp);
    } else {
      if (hopper::elect_one()) produce(arguments, shared, tile, steps);
      Epilogue::skip();
    }
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& arguments, hopper::Corner tile,
                                    hopper::Steps steps) {
    Loop::template prefetch<typename Stage::Left>({arguments.b, tile.column}, steps,
                                                  tile.row / block_m, cdiv(arguments.m, block_m));
    Loop::template prefetch<typename Stage::Right>(
        {arguments.a, tile.row}, steps, tile.column / block_n, cdiv(arguments.n, block_n));
  }

  static PYHIP_DEVICE void produce(const Arguments& arguments, Shared& shared, hopper::Corner tile,
                                   hopper::Steps steps) {
    typename Loop::Cursor at;
    hopper::wait_for_previous_kernel();
    Loop::load(shared.ring, at, {arguments.b, tile.column}, {arguments.a, tile.row}, steps);
    hopper::let_next_kernel_start();
  }

  // Its stores follow the producer's loads, and so the end of the previous kernel.
  static PYHIP_DEVICE void consume(const Arguments& arguments, Shared& shared, hopper::Corner tile,
                                   hopper::Steps steps, i32 warp) {
    const hopper::SwappedOutput<T> output(arguments.c, arguments.ldc, arguments.m, arguments.n,
                                          tile);
    typename Loop::Cursor at;
    hopper::Accumulator<block_m> accumulator{};
    Loop::multiply(shared.ring, at, warp / hopper::warpgroup_warps, steps, accumulator, [] {});
    shared.epilogue.store(accumulator, output, warp);
  }
};

}  // namespace pyhip_aot::device::gemm
