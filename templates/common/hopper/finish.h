// What a GEMM does to a sum before it rounds it: activation(sum * scale + bias), with a scale and a
// bias for each column. All of it is chosen at run time.
#pragma once

#include "common/output.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

struct alignas(8) Term {
  f32 scale;
  f32 bias;

  PYHIP_DEVICE f32 operator()(f32 sum) const { return sum * scale + bias; }
};

struct Finish {
  Output c = {};
  const f32* scales = nullptr;  // without them, every column takes `scale`
  i32 scale_stride = 0;
  f32 scale = 1;
  const f32* row_scales = nullptr;  // of integer sums alone, with the same stride

  PYHIP_DEVICE bool has_terms() const {
    return scales != nullptr || scale != 1 || c.bias != nullptr;
  }

  PYHIP_DEVICE f32 row_scale(i32 row) const {
    return load_global<f32>(row_scales + i64{min(row, c.rows - 1)} * scale_stride);
  }

  PYHIP_DEVICE Term term(i32 column) const {
    const i64 inside = min(column, c.columns - 1);
    return {scales != nullptr ? load_global<f32>(scales + inside * scale_stride) : scale,
            c.bias != nullptr ? load_real(c.bias, c.bias_dtype, inside) : 0.0F};
  }
};

template <i32 columns>
struct alignas(16) SharedTerms {
  Term terms[columns];
};

// The terms of a tile's columns, on their way to shared memory through the block's first `threads`.
template <i32 columns, i32 threads>
class ColumnTerms {
 public:
  using Shared = SharedTerms<columns>;

  ColumnTerms() = default;

  template <class TermOf>
  PYHIP_DEVICE explicit ColumnTerms(const TermOf& term_of) {
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      if (column(i) < columns) own_[i] = term_of(column(i));
    }
  }

  PYHIP_DEVICE void share(Shared& shared) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      if (column(i) < columns) store_shared(&shared.terms[column(i)], own_[i]);
    }
    meet();
  }

  // For all of those threads, with the sums of a tile that is not swapped.
  PYHIP_DEVICE void apply(Shared& shared, Accumulator<columns>& accumulator) const {
    using Own = typename Accumulator<columns>::Own;
    meet();
    share(shared);
    PYHIP_UNROLL
    for (i32 c = 0; c < Own::columns; c += 2) {
      const auto pair = load_shared<Vector<Term, 2>>(&shared.terms[Own::column(c)]);
      PYHIP_UNROLL
      for (i32 r = 0; r < Own::rows; ++r) {
        accumulator.at(r, c) = pair[0](accumulator.at(r, c));
        accumulator.at(r, c + 1) = pair[1](accumulator.at(r, c + 1));
      }
    }
  }

  // Must come between reading one tile's terms and sharing the next one's.
  static PYHIP_DEVICE void meet() { meet_at(1, threads); }

 private:
  static constexpr i32 rounds = cdiv(columns, threads);

  static PYHIP_DEVICE i32 column(i32 round) { return round * threads + thread_id(); }

  Term own_[rounds] = {};
};

// Registers need constant indices, and every activation of every value would be most of a kernel's
// code. So a loop takes the first few, and rotates them to the end.
template <i32 count>
PYHIP_DEVICE void activate_in_turns(i32 activation, f32 (&values)[count]) {
  constexpr i32 few = count % 16 == 0 ? 16 : count > 32 ? count / 4 : 4;
  if (activation == symbol("none")) [[likely]]
    return;
  PYHIP_NO_UNROLL
  for (i32 turn = 0; turn < count / few; ++turn) {
    Vector<f32, few> first{};
    PYHIP_UNROLL
    for (i32 i = 0; i < few; ++i) first[i] = values[i];
    activate(activation, first);
    PYHIP_UNROLL
    for (i32 i = few; i < count; ++i) values[i - few] = values[i];
    PYHIP_UNROLL
    for (i32 i = 0; i < few; ++i) values[count - few + i] = first[i];
  }
}

}  // namespace pyhip_aot::device::hopper
