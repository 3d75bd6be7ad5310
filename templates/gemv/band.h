// gemv: a block takes a band of rows of b, and its threads share out k. A norm's factor is one
// number for a whole row of a, so it is applied to the sums, and a is read only once.
#pragma once

#include "common/activation.h"
#include "common/squares.h"
#include "gemv/weights.h"

namespace pyhip_aot::device::gemv {

// Gives lane i the wave's total of value i % count, in fewer exchanges than one value at a time.
template <i32 bit = 1, i32 count>
PYHIP_DEVICE f32 total_for_own_lane(const Vector<f32, count>& values) {
  if constexpr (count == 1) {
    return across_lanes<bit, wave_size>(values[0], Sum{});
  } else {
    Vector<f32, count / 2> halved{};
    PYHIP_UNROLL
    for (i32 i = 0; i < count / 2; ++i) {
      u32 first = bit_cast<u32>(values[2 * i]), second = bit_cast<u32>(values[2 * i + 1]);
      trade<bit>(first, second);
      halved[i] = bit_cast<f32>(first) + bit_cast<f32>(second);
    }
    return total_for_own_lane<2 * bit>(halved);
  }
}

template <class Config>
class Band {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Weights = Either<Config::quant == symbol("int4"), Int4Weights<T>, PlainWeights<T>>;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 width = Weights::width, sums = block_m * block_n, half = block_n / 2;
  using Values = Vector<f32, width>;
  using PerRow = Vector<f32, block_m>;  // of a

 public:
  // Each wave's totals: the sums, and then the squares of each row of a.
  struct Shared {
    f32 totals[Config::waves][sums + block_m];
  };

  static PYHIP_DEVICE void prefetch(const Arguments& p) {
    if (thread_id() >= block_n || p.early_bytes == 0) return;
    Weights::prefetch(p, first_row(p, thread_id() / half) + thread_id() % half);
  }

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const Result result(p);
    PerRow scales{};
    PYHIP_UNROLL
    for (f32& scale : scales.items) scale = 1;
    PYHIP_NO_UNROLL
    do {
      multiply(p, scales, shared);
    } while (p.norm != 0 && shrink_where_squares_overflow(shared, scales));
    result.store(p, shared, scales);
  }

 private:
  // With a gate, the band's first half are its rows, and the second half up's.
  static PYHIP_DEVICE i32 columns_of_c(const Arguments& p) { return block_n >> p.gated; }

  static PYHIP_DEVICE i32 first_row(const Arguments& p, i32 which_half) {
    return block_x() * columns_of_c(p) + which_half * (p.gated != 0 ? p.n : half);
  }

  // What a thread reads in one turn. With no norm, the gains are zeros.
  struct Turn {
    static constexpr i32 chunks = width / 8;
    typename Weights::Piece pieces[block_n] = {};
    Chunk rows[block_m][chunks] = {};
    Chunk gains[chunks] = {};

    PYHIP_DEVICE Turn(const Arguments& p, i32 piece) {
      PYHIP_UNROLL
      for (i32 h = 0; h < 2; ++h)
        Weights::template fetch<half>(p, first_row(p, h), piece, pieces + h * half);
      PYHIP_UNROLL
      for (i32 chunk = 0; chunk < chunks; ++chunk) {
        const u32 offset = (piece * chunks + chunk) * chunk_bytes;
        PYHIP_UNROLL
        for (i32 i = 0; i < block_m; ++i) {
          const T* row = p.a + min(block_y() * block_m + i, p.m - 1) * p.lda;
          rows[i][chunk] = load_global<Chunk>(row + offset / sizeof(T));
        }
        gains[chunk] = load_if<Chunk>(p.norm != 0, p.norm_weight, offset);
      }
    }

    PYHIP_DEVICE void add_to(const Arguments& p, const PerRow& scales, Vector<f32, sums>& own,
                             PerRow& squares) const {
      const f32 offset = p.gemma != 0 || p.norm == 0 ? 1.0F : 0.0F;
      PYHIP_UNROLL
      for (i32 i = 0; i < block_m; ++i) {
        Values values{};
        PYHIP_UNROLL
        for (i32 l = 0; l < width; ++l) {
          const f32 value = value_of<T>(rows[i][l / 8], l % 8) * scales[i];
          squares[i] += value * value;
          values[l] = value * (value_of<T>(gains[l / 8], l % 8) + offset);
        }
        const typename Weights::Factor factor(p, values);
        PYHIP_UNROLL
        for (i32 j = 0; j < block_n; ++j)
          own[i * block_n + j] = factor.add_product(own[i * block_n + j], pieces[j]);
      }
    }
  };

  static PYHIP_DEVICE void multiply(const Arguments& p, const PerRow& scales, Shared& shared) {
    Vector<f32, sums> own{};
    PerRow squares{};
    PYHIP_NO_UNROLL
    for (i32 piece = thread_id(); piece < p.k / width; piece += Config::threads)
      Turn(p, piece).add_to(p, scales, own, squares);
    const f32 sum = total_for_own_lane(own), square = total_for_own_lane(squares);
    f32* const totals = shared.totals[wave_id()];
    if (lane_id() < sums) store_shared(totals + lane_id(), sum);
    if (lane_id() < block_m) store_shared(totals + sums + lane_id(), square);
    barrier();
  }

  static PYHIP_DEVICE f32 total(const Shared& shared, i32 which) {
    f32 sum = 0;
    PYHIP_UNROLL
    for (const auto& of_wave : shared.totals) sum += load_shared<f32>(&of_wave[which]);
    return sum;
  }

  // Gives whether the band must be multiplied again.
  static PYHIP_DEVICE bool shrink_where_squares_overflow(const Shared& shared, PerRow& scales) {
    bool has_shrunk = false;
    PYHIP_UNROLL
    for (i32 i = 0; i < block_m; ++i) {
      const bool shrinks = total(shared, sums + i) == infinity && scales[i] == 1;
      scales[i] = shrinks ? shrink : scales[i];
      has_shrunk |= shrinks;
    }
    if (has_shrunk) barrier();
    return has_shrunk;
  }

  // The element of c that one of the first threads writes. Its terms are asked for at the start.
  class Result {
   public:
    PYHIP_DEVICE explicit Result(const Arguments& p)
        : row_(block_y() * block_m + own_row()),
          column_(block_x() * columns_of_c(p) + own_line()),
          exists_(thread_id() < sums && own_line() < columns_of_c(p) && row_ < p.m) {
      const bool has_bias = exists_ && p.has_bias != 0;
      bias_ = load_if<u16>(has_bias, p.bias, column_ * sizeof(T));
      up_bias_ = load_if<u16>(has_bias, p.bias, (p.gated * p.n + column_) * sizeof(T));
      if (exists_ && p.has_residual != 0)
        residual_ = load_global<u16>(p.residual + row_ * p.ld_residual + column_);
    }

    PYHIP_DEVICE void store(const Arguments& p, const Shared& shared, const PerRow& scales) const {
      if (!exists_) return;
      f32 eps = p.eps;
      PYHIP_UNROLL
      for (i32 i = 0; i < block_m; ++i) eps = i == own_row() && scales[i] != 1 ? 0 : eps;
      const f32 mean_square = total(shared, sums + own_row()) / static_cast<f32>(max(p.k, 1));
      const f32 factor = p.norm != 0 ? rsqrt(mean_square + eps) : 1;
      Vector<f32, 1> value = {{total(shared, thread_id()) * factor + widened(bias_)}};
      if (p.gated != 0) {
        const f32 up = total(shared, thread_id() + half) * factor + widened(up_bias_);
        value = gated(p.activation, value, {{up}});
      } else {
        activate_hidden(p.activation, value);
      }
      store_global(p.c + row_ * p.ldc + column_, from_f32<T>(value[0] + widened(residual_)));
    }

   private:
    // Only now, since doing it at the start would wait for the load.
    static PYHIP_DEVICE f32 widened(u32 bits) {
      pin(bits);
      return to_f32(T{static_cast<u16>(bits)});
    }

    static PYHIP_DEVICE i32 own_row() { return thread_id() / block_n; }
    static PYHIP_DEVICE i32 own_line() { return thread_id() % block_n; }

    i32 row_;
    i32 column_;
    bool exists_;
    u32 bias_ = 0;
    u32 up_bias_ = 0;
    u32 residual_ = 0;
  };
};

}  // namespace pyhip_aot::device::gemv
