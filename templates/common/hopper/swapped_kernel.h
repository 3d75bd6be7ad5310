// A block that computes one tile of c transposed: the weights fill wgmma's 64 rows, and the rows of
// c are its width, which may be as little as 8. A cluster splits K to put more blocks on the
// memory.
#pragma once

#include "common/tma/swapped_epilogue.h"
#include "common/tma/tiles_of_c.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

// The warps are the consumers, one for TMA, and then the Product's `helper_warps`, which make its
// `helper_arrivals` on each stage of its Ring. The Product also gives:
//
//   tile(arguments), is_empty(tile)    the block's work; a whole cluster's is empty or not
//   depth                              of a step
//   prefetch()                         for one thread, before the previous kernel ends
//   produce()                          for each of the other warps, of which TMA's is number 0
//   consume()                          for each consumer warp; it ends with store(sums, output)
//   Terms                              shared memory for its output
//   trades_registers                   optional: two warpgroups take registers from a third
template <class Config, class Product>
class SwappedKernel {
  using Arguments = typename Config::Arguments;
  static constexpr i32 consumer_warps = Config::block_n / warp_rows;
  using Epilogue = SwappedEpilogue<Config::block_m, consumer_warps, Config::split_k>;
  static_assert(Config::block_n % wgmma_rows == 0);
  static_assert(Config::threads == (consumer_warps + 1 + Product::helper_warps) * wave_size);
  static constexpr bool trades_registers = requires { requires Product::trades_registers; };

 public:
  struct Shared {
    typename Product::Ring ring;
    Epilogue epilogue;
    typename Product::Terms terms;
  };

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    const i32 warp = uniform_wave_id();
    const auto tile = Product::tile(arguments);
    if (Product::is_empty(tile)) return;
    const Steps steps = split_steps<Config::split_k>(cdiv(arguments.k, Product::depth));
    if (warp == 0 && elect_one()) {
      shared.ring.init(1 + Product::helper_arrivals, consumer_warps);
      shared.epilogue.init();
      publish_barriers();
    }
    if (warp == consumer_warps && elect_one()) Product::prefetch(arguments, tile, steps);
    barrier();
    shared.epilogue.start();

    if (warp < consumer_warps) {
      if constexpr (trades_registers) raise_registers<232>();
      Product::consume(
          arguments, shared.ring, shared.terms, tile, steps, warp,
          [&](const auto& sums, const auto& output) { shared.epilogue.store(sums, output, warp); });
      return;
    }
    if constexpr (trades_registers) lower_registers<40>();
    Product::produce(arguments, shared.ring, tile, steps, warp - consumer_warps);
    Epilogue::skip();
  }
};

}  // namespace pyhip_aot::device::hopper
