// act_mul.
#pragma once

#include "common/activation.h"
#include "common/row_output.h"

namespace pyhip_aot::device::rows {

template <class Arguments, class Part>
PYHIP_DEVICE auto activated(const Arguments& p, const Part& gate, const Part& up) {
  auto values = up.values();
  if (p.gated == 0) values = each([](f32 /*unused*/) { return 1.0F; }, values);
  return gated(p.activation, gate.values(), values);
}

// Blocks take the units of y in order, whatever rows they fall in.
template <class Config>
class ActMul {
  using Arguments = typename Config::Arguments;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    with_half_type(p.dtype, [&]<class T>(T) { process<T>(p); });
  }

 private:
  template <class T>
  static PYHIP_DEVICE void process(const Arguments& p) {
    constexpr i32 width = unit_width<Config, T>, held = Config::held;
    using Part = Unit<T, width>;
    const u32 row_units = p.inter / width;
    const u64 first = u64{block_number()} * Config::threads * held;
    const auto first_token = static_cast<i64>(first / row_units);
    const u32 first_unit = static_cast<u32>(first - first_token * row_units) + thread_id();

    Part gates[held];
    Part ups[held];
    T* results[held] = {};
    PYHIP_UNROLL
    for (i32 i = 0; i < held; ++i) {
      const u32 unit = first_unit + i * Config::threads;
      const i64 token = first_token + unit / row_units;
      const u32 column = unit % row_units * width;
      if (token >= p.tokens) continue;
      const T* gate = static_cast<const T*>(p.x) + token * p.ldx + column;
      gates[i] = Part::load(gate);
      ups[i] = Part::load(gate + p.gated * p.inter);
      results[i] = static_cast<T*>(p.y) + token * p.ldy + column;
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < held; ++i) {
      if (results[i] == nullptr) continue;
      Part::rounding(activated(p, gates[i], ups[i])).store(results[i]);
    }
  }
};

struct QuantisedRow {
  template <class Config, class T, class Shared>
  static PYHIP_DEVICE void process(const typename Config::Arguments& p,
                                   const RowTeam<Config, T>& team, Shared& shared) {
    if constexpr (sizeof(T) == 2) {
      auto gates = team.keep(team.row_of(p.x, p.ldx));
      auto ups = team.keep(team.row_of(p.x, p.ldx) + p.gated * p.cols);
      const auto results = [&](const auto& gate, const auto& up) { return activated(p, gate, up); };
      store_quantised(p, team, shared.singles[0], results, gates, ups);
    }
  }
};

template <class Config>
using QuantisingActMul = RowKernel<Config, QuantisedRow>;

}  // namespace pyhip_aot::device::rows
