// INT4 as a format of DecodingLoader. A scaled code has too many bits for a 16-bit type, so a tile
// holds code - zero, and its product is scaled. A tile lies inside one group.
#pragma once

#include "common/accumulator.h"
#include "common/decoding_loader.h"
#include "common/int4.h"

namespace pyhip_aot::device::int4 {

template <class T>
struct GroupedMatrix {
  Matrix<const u8> codes;
  Groups<T> groups;
  i32 left_in_group = groups.size;
  i32 columns = 2 * codes.columns;

  PYHIP_DEVICE GroupedMatrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {codes.block(row, column / 2, height, width / 2), groups.from(row, column / groups.size),
            groups.size - column % groups.size};
  }
};

template <class Values>
struct ScaledTile : Values {
  f32 scales[Values::rows];
};

template <class Sums, class TileA, class Values, class AddSlices>
PYHIP_DEVICE void add_step(Sums& sums, const TileA& /*a*/, const ScaledTile<Values>& b,
                           const AddSlices& add_slices) {
  Sums products;
  add_slices(products);
  sums.update_runs(products, [&](Place place, Run run, const Run& product) {
    const auto scales = load_shared<Run>(&b.scales[place.column]);
    PYHIP_UNROLL
    for (i32 i = 0; i < Run::size; ++i) run[i] += product[i] * scales[i];
    return run;
  });
}

// Eight codes as values. In the low bits of 2^23, a code counts as itself.
template <class T>
struct Decoder {
  static constexpr u32 counter = 0x4B000000;
  u32 zero;

  PYHIP_DEVICE Chunk operator()(u32 codes) const {
    Chunk values{};
    PYHIP_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const auto value = [&](u32 bytes) {
        return bit_cast<f32>(permute_bytes(bytes & 0x0F0F0F0F, counter, 0x07060500 + i)) -
               bit_cast<f32>(counter | zero);
      };
      values[i] = pack_exact_pair<T>(value(codes), value(codes >> 4));
    }
    return values;
  }
};

template <class T>
struct Format {
  using Source = GroupedMatrix<T>;
  template <class Values>
  using Tile = ScaledTile<Values>;

  template <i32 rounds, i32 width, template <class, i32> class Reader>
  class Terms {
   public:
    PYHIP_DEVICE explicit Terms(const Source& band)
        : groups_(band.groups),
          rows_(band.codes.rows),
          left_(band.columns),
          left_in_group_(band.left_in_group) {}

    template <class UnitOf>
    PYHIP_DEVICE void fetch(const UnitOf& unit_of) {
      PYHIP_UNROLL
      for (i32 round = 0; round < rounds; ++round) {
        const u32 row = unit_of(round).row;
        const bool exists = row < rows_ && left_ > 0;
        scales_[round] =
            load_if<u16>(exists, groups_.scales.data,
                         sizeof(T) * (row * static_cast<u32>(groups_.scales.stride) + group_));
        zeros_[round] = load_if<u8>(exists && groups_.zeros != nullptr, groups_.zeros,
                                    row * static_cast<u32>(groups_.zero_stride) + group_);
      }
      left_ -= width;
      left_in_group_ -= width;
      group_ += left_in_group_ > 0 ? 0 : 1;
      left_in_group_ = left_in_group_ > 0 ? left_in_group_ : groups_.size;
    }

    PYHIP_DEVICE Decoder<T> decoder(i32 round, bool /*is_first_half*/) const {
      return {masked_late<8>(zeros_[round]) + (groups_.zeros != nullptr ? 0 : usual_zero)};
    }

    template <class Values>
    PYHIP_DEVICE void store(ScaledTile<Values>& tile, i32 round, Place unit) const {
      const f32 scale = to_f32(T{static_cast<u16>(masked_late<16>(scales_[round]))});
      if (unit.column == 0) store_shared(&tile.scales[unit.row], scale);
    }

   private:
    Groups<T> groups_;
    u32 rows_;
    i32 left_;
    i32 left_in_group_;
    u32 group_ = 0;
    u32 scales_[rounds] = {};
    u32 zeros_[rounds] = {};
  };
};

}  // namespace pyhip_aot::device::int4
