// A GEMM's result: activation(sums + bias), rounded once. All of it is chosen at run time, so no
// option multiplies kernels.
#pragma once

#include "common/activation.h"
#include "common/matrix.h"
#include "common/units.h"

namespace pyhip_aot::device {

PYHIP_DEVICE i32 bytes_of(i32 dtype) { return dtype == symbol("f32") ? 4 : 2; }

template <class T>
PYHIP_DEVICE Vector<T, Run::size> rounded(const Run& run) {
  if constexpr (is_same<T, f32>) {
    return run;
  } else {
    const Vector<u32, 2> pairs{{pack_pair<T>(run[0], run[1]), pack_pair<T>(run[2], run[3])}};
    return bit_cast<Vector<T, Run::size>>(pairs);
  }
}

struct Output {
  void* data;
  i64 stride;
  i32 rows;
  i32 columns;
  i32 dtype;
  i32 activation;
  const void* bias;  // null for none
  i32 bias_dtype;

  PYHIP_DEVICE Output block(i32 row, i32 column, i32 height, i32 width) const {
    Output part = moved(row * stride + column, column);
    part.rows = min(rows - row, height);
    part.columns = min(columns - column, width);
    return part;
  }

  PYHIP_DEVICE Output moved(i64 elements, i64 bias_elements) const {
    Output other = *this;
    other.data = static_cast<u8*>(data) + elements * bytes_of(dtype);
    if (bias != nullptr)
      other.bias = static_cast<const u8*>(bias) + bias_elements * bytes_of(bias_dtype);
    return other;
  }

  // Takes all of an accumulator. Whole runs of f32 or the `usual` type, with nothing to add or
  // apply, take a short way.
  template <i32 usual, class Sums>
  PYHIP_DEVICE void take(const Sums& sums) const {
    const bool is_plain = bias == nullptr && activation == symbol("none") && has_whole_runs();
    if (is_plain && dtype == usual) {
      sums.for_each_run(
          [&](Place place, const Run& run) { store_whole<Element<usual>>(place, run); });
    } else if (is_plain && dtype == symbol("f32")) {
      sums.for_each_run([&](Place place, const Run& run) { store_whole<f32>(place, run); });
    } else {
      sums.loop_over_runs([&](Place place, const Run& run) { take(place, run); });
    }
  }

  PYHIP_DEVICE void take(Place place, Run run) const {
    if (!holds(place)) return;
    const u32 count = columns - place.column;
    if (bias != nullptr) {
      PYHIP_UNROLL
      for (u32 i = 0; i < Run::size; ++i) {
        run[i] += load_real(bias, bias_dtype, place.column + min(i, count - 1));
      }
    }
    activate(activation, run);
    if (dtype == symbol("f32")) {
      store(place, run, count);
    } else {
      using Halves = Vector<u16, Run::size>;
      store(place,
            dtype == symbol("bf16") ? bit_cast<Halves>(rounded<bf16>(run))
                                    : bit_cast<Halves>(rounded<fp16>(run)),
            count);
    }
  }

 private:
  PYHIP_DEVICE bool holds(Place place) const {
    return place.row < static_cast<u32>(rows) && place.column < static_cast<u32>(columns);
  }

  PYHIP_DEVICE bool has_whole_runs() const {
    const u64 first = reinterpret_cast<u64>(data) >> (dtype == symbol("f32") ? 2 : 1);
    return (first | stride | columns) % Run::size == 0;
  }

  template <class T>
  PYHIP_DEVICE T* at(Place place) const {
    return static_cast<T*>(data) + place.row * stride + place.column;
  }

  template <class T>
  PYHIP_DEVICE void store_whole(Place place, const Run& run) const {
    if (holds(place)) store_global(at<T>(place), rounded<T>(run));
  }

  template <class T>
  PYHIP_DEVICE void store(Place place, const Vector<T, Run::size>& values, u32 count) const {
    if (has_whole_runs()) return store_global(at<T>(place), values);
    PYHIP_UNROLL
    for (u32 i = 0; i < Run::size; ++i) {
      if (i < count) store_global(at<T>(place) + i, values[i]);
    }
  }
};

PYHIP_DEVICE Output plain_output(void* data, i64 stride, i32 rows, i32 columns, i32 dtype) {
  return {data, stride, rows, columns, dtype, symbol("none"), nullptr, 0};
}

// From the arguments that every GEMM kernel has.
template <class Arguments>
PYHIP_DEVICE Output output_of(const Arguments& p) {
  return {
      p.c,         p.ldc, p.m, p.n, p.c_dtype, p.activation, p.bias_dtype != 0 ? p.bias : nullptr,
      p.bias_dtype};
}

}  // namespace pyhip_aot::device
