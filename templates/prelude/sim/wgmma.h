// The instructions of prelude/wgmma/ as host code.
#pragma once

#include "prelude/sim/instructions.h"
#include "prelude/wgmma/types.h"

namespace pyhip_aot::device::hopper {

using sim_abi::Collective;

template <i32 width, class Sum>
void pin(Accumulator<width, Sum>& /*accumulator*/) {}
inline void pin(RegisterOperand& /*operand*/) {}

inline void wgmma_begin() { collective(Collective::kWgmmaBegin, 0, 0, nullptr); }
inline void wgmma_commit() { collective(Collective::kWgmmaCommit, 0, 0, nullptr); }

template <i32 pending>
void wgmma_wait() {
  collective(Collective::kWgmmaWait, pending, 0, nullptr);
}

template <class Input, i32 width, class Sum, class A, class B>
void wgmma(Accumulator<width, Sum>& d, const A& a, B b, bool add) {
  sim_abi::Wgmma form{format_of<Input>,
                      width,
                      reinterpret_cast<f32*>(d.sums),
                      nullptr,
                      {},
                      {b.descriptor, B::transposed},
                      add};
  if constexpr (is_same<A, RegisterOperand>) {
    form.a_registers = a.items;
  } else {
    form.a = {a.descriptor, A::transposed};
  }
  collective(Collective::kWgmma, width, 0, &form);
}

}  // namespace pyhip_aot::device::hopper
