// The threads that work on one row. Each holds `held` units of it in registers, so the row is read
// once however many passes it takes. With `streams` it may be any length, and each pass reads it.
#pragma once

#include "common/long_grid.h"
#include "common/team.h"
#include "common/units.h"

namespace pyhip_aot::device {

template <class Config, class T>
class RowTeam {
 public:
  static constexpr i32 width = unit_width<Config, T>, held = Config::held;
  using Values = Vector<f32, width>;

  // A thread's part of a row. A pass loads it `batch` units at a time, unless that is `kept`.
  static constexpr i32 kept = 0;
  template <i32 batch>
  struct Part {
    const T* row;
    Unit<T, width> units[held] = {};
  };

  // A team past the last row visits nothing, but takes part in the reductions.
  PYHIP_DEVICE RowTeam(i32 rows, i32 columns, u32 row, u32 team, u32 member)
      : team_(team),
        member_(member),
        last_unit_(columns / width - 1),
        row_(min<u32>(row, rows - 1)),
        units_(row == row_ ? last_unit_ + 1 : 0) {}

  PYHIP_DEVICE const T* row_of(const void* matrix, i64 stride) const {
    return static_cast<const T*>(matrix) + row_ * stride;
  }
  template <class Value = T>
  PYHIP_DEVICE Value* row_of(void* matrix, i64 stride) const {
    return static_cast<Value*>(matrix) + row_ * stride;
  }

  // A row for several passes.
  PYHIP_DEVICE auto keep(const void* row) const {
    return open<(Config::streams == 0 ? kept : usual_batch)>(row);
  }

  // A row for one pass. Its loads start now if there are registers to spare.
  PYHIP_DEVICE auto borrow(const void* row) const {
    return open<(Config::streams == 0 && held == usual_batch ? kept : usual_batch)>(row);
  }

  // The same, for a pass with too many rows to spare any.
  PYHIP_DEVICE auto borrow_late(const void* row) const { return open<2>(row); }

  PYHIP_DEVICE u32 row() const { return row_; }
  PYHIP_DEVICE u32 member() const { return member_; }
  PYHIP_DEVICE bool holds(u32 column) const { return column / width < units_; }

  // Calls visit(first column, the parts' units...) for each of the thread's units. `in_step` also
  // visits those past the end, so that the visits can reduce across lanes.
  template <bool in_step = false, class Visit, class... Parts>
  PYHIP_DEVICE void for_each(const Visit& visit, Parts&... parts) const {
    u32 first = member_;
    pin(first);  // or every unit's offset would keep a register from one pass to the next
    PYHIP_NO_UNROLL
    do {
      PYHIP_UNROLL
      for (i32 i = 0; i < held; ++i) {
        (load_batch(parts, first, i), ...);
        (parts.units[i].pin_words(), ...);
        const u32 unit = first + i * team_;
        if (in_step || unit < units_) visit(unit * width, parts.units[i]...);
      }
      first += held * team_;
    } while (Config::streams != 0 && (in_step ? first - member_ <= last_unit_ : first < units_));
  }

  template <class Visit, i32 batch>
  PYHIP_DEVICE void for_each_value(const Visit& visit, Part<batch>& part) const {
    for_each(
        [&](u32 /*column*/, const Unit<T, width>& unit) {
          const Values values = unit.values();
          PYHIP_UNROLL
          for (const f32 value : values.items) visit(value);
        },
        part);
  }

  static PYHIP_DEVICE void store(T* first, const Values& values) {
    Unit<T, width>::rounding(values).store(first);
  }

 private:
  static constexpr i32 usual_batch = held <= 4 ? held : 2;

  template <i32 batch>
  PYHIP_DEVICE Part<batch> open(const void* row) const {
    Part<batch> part{static_cast<const T*>(row)};
    PYHIP_UNROLL
    for (i32 i = 0; batch == kept && i < held; ++i)
      part.units[i] = load(part.row, member_ + i * team_);
    return part;
  }

  template <i32 batch>
  PYHIP_DEVICE void load_batch(Part<batch>& part, u32 first, i32 start) const {
    if constexpr (batch != kept) {
      if (start % batch != 0) return;
      PYHIP_UNROLL
      for (i32 i = start; i < start + batch; ++i) part.units[i] = load(part.row, first + i * team_);
    }
  }

  // Rereading the last unit, where a branch would skip it, keeps the loads in flight together.
  PYHIP_DEVICE Unit<T, width> load(const T* row, u32 unit) const {
    return Unit<T, width>::load(row + min(unit, last_unit_) * width);
  }

  u32 team_;
  u32 member_;
  u32 last_unit_;
  u32 row_;
  u32 units_;
};

// Op::process(arguments, team, shared) is the op. Its first reduction takes slots number 0, and
// any second one number 1.
template <class Config, class Op>
struct RowKernel {
  struct Shared {
    f32 singles[2][Config::threads / wave_size];
    Vector<f32, 2> pairs[2][Config::threads / wave_size];
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const u32 team = p.team;
    const u32 row = block_number() * (Config::threads / team) + thread_id() / team;
    with_real_type(p.dtype, [&]<class T>(T) {
      Op::process(p, RowTeam<Config, T>(p.rows, p.cols, row, team, thread_id() & (team - 1)),
                  shared);
    });
  }
};

}  // namespace pyhip_aot::device
