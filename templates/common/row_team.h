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

  // A thread's part of a row. Unless `is_kept`, it is loaded as a pass comes to it.
  template <bool is_kept>
  struct Part {
    const T* row;
    Unit<T, width> units[held] = {};
  };

  // A team past the last row visits nothing, but takes part in the reductions.
  PYHIP_DEVICE RowTeam(i32 rows, i32 columns, u32 team)
      : team_(team), member_(thread_id() & (team - 1)), last_unit_(columns / width - 1) {
    const u32 row = block_number() * (Config::threads / team) + thread_id() / team;
    row_ = min<u32>(row, rows - 1);
    units_ = row == row_ ? last_unit_ + 1 : 0;
  }

  PYHIP_DEVICE const T* row_of(const void* matrix, i64 stride) const {
    return static_cast<const T*>(matrix) + row_ * stride;
  }
  PYHIP_DEVICE T* row_of(void* matrix, i64 stride) const {
    return static_cast<T*>(matrix) + row_ * stride;
  }

  // A row for several passes.
  PYHIP_DEVICE auto keep(const void* row) const { return open<Config::streams == 0>(row); }

  // A row for one pass. Its loads start now if there are registers to spare.
  PYHIP_DEVICE auto borrow(const void* row) const {
    return open < Config::streams == 0 && held == batch > (row);
  }

  // Calls visit(first column, the parts' units...) for each of the thread's units.
  template <class Visit, class... Parts>
  PYHIP_DEVICE void for_each(const Visit& visit, Parts&... parts) const {
    u32 first = member_;
    pin(first);  // or every unit's offset would keep a register from one pass to the next
    PYHIP_NO_UNROLL
    do {
      PYHIP_UNROLL
      for (i32 i = 0; i < held; ++i) {
        if (i % batch == 0) (load_batch(parts, first, i), ...);
        (parts.units[i].pin_words(), ...);
        const u32 unit = first + i * team_;
        if (unit < units_) visit(unit * width, parts.units[i]...);
      }
      first += held * team_;
    } while (Config::streams != 0 && first < units_);
  }

  template <class Visit, bool is_kept>
  PYHIP_DEVICE void for_each_value(const Visit& visit, Part<is_kept>& part) const {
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
  static constexpr i32 batch = held <= 4 ? held : 2;  // units of a part in flight together

  template <bool is_kept>
  PYHIP_DEVICE Part<is_kept> open(const void* row) const {
    Part<is_kept> part{static_cast<const T*>(row)};
    PYHIP_UNROLL
    for (i32 i = 0; is_kept && i < held; ++i) part.units[i] = load(part.row, member_ + i * team_);
    return part;
  }

  template <bool is_kept>
  PYHIP_DEVICE void load_batch(Part<is_kept>& part, u32 first, i32 start) const {
    PYHIP_UNROLL
    for (i32 i = start; !is_kept && i < start + batch; ++i) {
      part.units[i] = load(part.row, first + i * team_);
    }
  }

  // Rereading the last unit, where a branch would skip it, keeps the loads in flight together.
  PYHIP_DEVICE Unit<T, width> load(const T* row, u32 unit) const {
    return Unit<T, width>::load(row + min(unit, last_unit_) * width);
  }

  u32 team_;
  u32 member_;
  u32 last_unit_;
  u32 row_ = 0;
  u32 units_ = 0;
};

// Op::process(arguments, team, shared) is the op. Each reduction takes slots of its own.
template <class Config, class Op>
struct RowKernel {
  struct Shared {
    f32 singles[2][Config::threads / wave_size];
    Vector<f32, 2> pairs[Config::threads / wave_size];
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    with_real_type(p.dtype, [&]<class T>(T) {
      Op::process(p, RowTeam<Config, T>(p.rows, p.cols, p.team), shared);
    });
  }
};

}  // namespace pyhip_aot::device
