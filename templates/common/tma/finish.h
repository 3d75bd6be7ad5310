// What a GEMM does to a sum before it rounds it: activation(sum * scale + bias), with a scale and a
// bias for each column. All of it is chosen at run time.
#pragma once

#include "common/output.h"
#include "prelude/lanes.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

struct alignas(8) Term {
  f32 scale;
  f32 bias;

  PYHIP_DEVICE f32 operator()(f32 sum) const { return sum * scale + bias; }
};

// A term as it is loaded. Widening its bias at once would wait for the load.
struct LoadedTerm {
  f32 scale = 1;
  u32 bias = 0;

  PYHIP_DEVICE Term widened(i32 bias_dtype) const {
    const f32 of_halves = bias_dtype == symbol("fp16") ? to_f32(fp16{static_cast<u16>(bias)})
                                                       : bit_cast<f32>(bias << 16);
    return {scale, bias_dtype == symbol("f32") ? bit_cast<f32>(bias) : of_halves};
  }
};

struct Finish {
  Output c = {};
  const f32* scales = nullptr;  // without them, every column takes `scale`
  i32 scale_stride = 0;
  f32 scale = 1;
  const f32* row_scales = nullptr;  // with the same stride

  PYHIP_DEVICE bool has_scales() const { return scales != nullptr || scale != 1; }
  PYHIP_DEVICE bool has_terms() const { return has_scales() || c.bias != nullptr; }

  PYHIP_DEVICE f32 row_scale(i32 row) const {
    return load_global<f32>(row_scales + i64{min(row, c.rows - 1)} * scale_stride);
  }

  PYHIP_DEVICE LoadedTerm term(i32 column) const {
    const i64 inside = min(column, c.columns - 1);
    LoadedTerm loaded{scales != nullptr ? load_global<f32>(scales + inside * scale_stride) : scale};
    if (c.bias != nullptr) {
      loaded.bias = c.bias_dtype == symbol("f32")
                        ? load_global<u32>(static_cast<const u32*>(c.bias) + inside)
                        : load_global<u16>(static_cast<const u16*>(c.bias) + inside);
    }
    return loaded;
  }
};

template <i32 columns>
struct alignas(16) SharedTerms {
  Term terms[columns];
};

// The terms of a tile's columns, as `threads` of the block have loaded them.
template <i32 columns, i32 threads>
class LoadedTerms {
 public:
  LoadedTerms() = default;

  template <class TermOf>
  PYHIP_DEVICE explicit LoadedTerms(const TermOf& term_of) {
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      if (column(i) < columns) own_[i] = term_of(column(i));
    }
  }

  // Calls visit(column, term) for the thread's own.
  template <class Visit>
  PYHIP_DEVICE void for_each(i32 bias_dtype, const Visit& visit) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      if (column(i) < columns) visit(column(i), own_[i].widened(bias_dtype));
    }
  }

 private:
  static constexpr i32 rounds = cdiv(columns, threads);

  static PYHIP_DEVICE i32 column(i32 round) {
    return round * threads + static_cast<i32>(static_cast<u32>(thread_id()) % threads);
  }

  LoadedTerm own_[rounds] = {};
};

// For a swapped tile, whose consumers are the block's first `threads`.
template <i32 columns, i32 threads>
struct ColumnTerms : LoadedTerms<columns, threads> {
  using Shared = SharedTerms<columns>;
  using LoadedTerms<columns, threads>::LoadedTerms;

  PYHIP_DEVICE void share(Shared& shared, i32 bias_dtype) const {
    this->for_each(bias_dtype, [&](i32 at, Term term) { store_shared(&shared.terms[at], term); });
    meet();
  }

  // Must come between reading one tile's terms and sharing the next one's.
  static PYHIP_DEVICE void meet() { meet_at(1, threads); }
};

// For a tile that is not swapped. Each warpgroup has a copy: if they met, neither could multiply
// while the other finishes.
template <i32 columns>
class WarpgroupTerms : public LoadedTerms<columns, warpgroup_warps * wave_size> {
  static constexpr i32 threads = warpgroup_warps * wave_size;
  using Own = typename Accumulator<columns>::Own;

 public:
  // Scales and biases take turns in it. A lane's four of each 16 columns lie together.
  using Shared = Vector<Run, columns / 4>;
  using LoadedTerms<columns, threads>::LoadedTerms;

  PYHIP_DEVICE void apply(Shared* of_warpgroups, const Finish& finish,
                          Accumulator<columns>& sums) const {
    if (finish.has_scales())
      update<&Term::scale>(of_warpgroups, finish, sums, [](f32 sum, f32 by) { return sum * by; });
    if (finish.c.bias != nullptr) update<&Term::bias>(of_warpgroups, finish, sums, Sum{});
  }

 private:
  template <f32 Term::* part, class Join>
  PYHIP_DEVICE void update(Shared* of_warpgroups, const Finish& finish, Accumulator<columns>& sums,
                           const Join& join) const {
    const i32 warpgroup = wave_id() / warpgroup_warps;
    Shared& shared = of_warpgroups[warpgroup];
    meet_at(1 + warpgroup, threads);
    this->for_each(finish.c.bias_dtype, [&](u32 at, Term term) {
      store_shared(&shared[at / 16 * 4 + at / 2 % 4][at / 8 % 2 * 2 + at % 2], term.*part);
    });
    meet_at(1 + warpgroup, threads);
    PYHIP_UNROLL
    for (i32 c = 0; c < Own::columns; c += Run::size) {
      const auto run = load_shared<Run>(&shared[c + Own::rank_in_row()]);
      PYHIP_UNROLL
      for (i32 i = 0; i < Own::rows * Run::size; ++i) {
        f32& sum = sums.at(i / Run::size, c + i % Run::size);
        sum = join(sum, run[i % Run::size]);
      }
    }
  }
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
