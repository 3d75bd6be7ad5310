// Matrices of E2M1 codes with a scale byte for each block, as formats of DecodingLoader.
#pragma once

#include "common/decoding_loader.h"
#include "common/mxfp4.h"
#include "prelude/fp8.h"

namespace pyhip_aot::device {

// Columns count values, in whole blocks.
template <i32 block_values>
struct Fp4Matrix {
  Matrix<const u8> codes;
  Matrix<const u8> scales;
  i32 columns = 2 * codes.columns;

  PYHIP_DEVICE Fp4Matrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {codes.block(row, column / 2, height, width / 2),
            scales.block(row, column / block_values, height, width / block_values)};
  }
};

// T holds every scaled code exactly. Blocks of 32 have E8M0 scales, and those of 16 E4M3.
template <class T, i32 block_values>
struct Fp4Format {
  using Source = Fp4Matrix<block_values>;
  template <class Values>
  using Tile = Values;

  template <i32 rounds, i32 width, template <class, i32> class Reader>
  class Terms {
   public:
    PYHIP_DEVICE explicit Terms(const Source& band) : scales_(band.scales) {}

    template <class UnitOf>
    PYHIP_DEVICE void fetch(const UnitOf& unit_of) {
      scales_.template read<u8>(fetched_, [&](i32 i) {
        const Place unit = unit_of(i / unit_scales);
        return Place{unit.row, unit.column * unit_scales + i % unit_scales};
      });
    }

    PYHIP_DEVICE mxfp4::Decoder<T> decoder(i32 round, bool is_first_half) const {
      const u32 first = masked_late<8>(fetched_[round * unit_scales]);
      if constexpr (block_values == mxfp4::block_values) {
        return mxfp4::Decoder<T>(mxfp4::scale_value(first));
      } else {
        const u32 second = masked_late<8>(fetched_[round * unit_scales + 1]);
        return mxfp4::Decoder<T>(
            Fp8Format(symbol("e4m3fn")).decode(is_first_half ? first : second));
      }
    }

    template <class Values>
    PYHIP_DEVICE void store(Values& /*tile*/, i32 /*round*/, Place /*unit*/) const {}

   private:
    static constexpr i32 unit_scales = 32 / block_values;

    Reader<u8, width / block_values> scales_;
    u32 fetched_[rounds * unit_scales] = {};
  };
};

using Mxfp4Format = Fp4Format<bf16, mxfp4::block_values>;

template <class T>
using Nvfp4Format = Fp4Format<T, 16>;

}  // namespace pyhip_aot::device
