// How decodes are shared out, from their lengths on the device. The tiles of keys of all the
// sequences form one line, and each of `p.streams` streams takes an equal stretch of it, wherever
// sequences begin and end. A stream has a block for each KV head and each of `p.row_tiles` tiles of
// rows, and these read the same pages at the same time.
#pragma once

#include "common/attention/parts.h"
#include "common/long_grid.h"
#include "common/parked.h"
#include "common/work_line.h"
#include "paged_attention/batch.h"

namespace pyhip_aot::device::attention {

// Unless `p.shares`, a stream takes one whole sequence, and there is no workspace.
template <class Config>
class Streams {
  using Arguments = typename Config::Arguments;
  using Tile = Job<Config::block_m>;
  static constexpr u32 start_cost = 1;  // of a job, in tiles of keys

 public:
  // Calls visit(job) for each of this block's. The whole wave takes part.
  template <class Visit>
  static PYHIP_DEVICE void for_each_job(const Arguments& p, const Visit& visit) {
    Walk walk = begin(p);
    PYHIP_NO_UNROLL
    while (walk.at.item < walk.end_item && walk.at.start < walk.end) {
      const Tile job = next_job(read_anew(p), walk);
      if (!job.exists()) continue;
      const Parked<Walk> parked(walk);
      visit(job);
      walk = parked.get();
    }
  }

 private:
  // What a block is, whatever the lengths.
  struct Reader {
    i32 stream;
    i32 kv_head;
    i32 row_tile;

    // A stream has two places: for a job that earlier streams began, and for one that it begins.
    PYHIP_DEVICE i32 place(const Arguments& p, i32 of_stream, bool begins) const {
      return ((kv_head * p.row_tiles + row_tile) * 2 + i32{begins}) * p.streams + of_stream;
    }
  };

  // Blocks are dealt to the XCDs in turn. Those that read the same keys get the same one.
  static PYHIP_DEVICE Reader reader(const Arguments& p) {
    const u32 turn = block_number() / xcds;
    const u32 number = turn / p.row_tiles * xcds + block_number() % xcds;
    return {static_cast<i32>(number / p.kv_heads), static_cast<i32>(number % p.kv_heads),
            static_cast<i32>(turn % p.row_tiles)};
  }

  struct Walk : Reader {
    WorkLine::Spot at;  // the sequence, and where its next pass starts on the line
    i32 pass;
    i32 end_item;
    u32 first;  // of the stream's stretch
    u32 end;
    u32 length;  // of every stretch but the last
  };

  // A sequence with more rows than a stream's blocks hold takes several passes over its keys.
  struct Shape {
    KeyRange keys;
    i32 passes;

    // Sequences that are passed over have a length too, so that no one stream gets them all.
    PYHIP_DEVICE u32 pass_length() const {
      return passes == 0 ? 1 : start_cost + max(keys.tiles(Config::block_n), 1);
    }
  };

  static PYHIP_DEVICE Shape shape_of(const Arguments& p, const Tile& sequence) {
    const i32 rows = is_prompt(p, sequence) ? 0 : sequence.queries.length * p.group;
    const i32 pass_rows = p.row_tiles * Config::block_m;
    return {sequence.whole_range(p), rows <= pass_rows ? i32{rows > 0} : cdiv(rows, pass_rows)};
  }

  static PYHIP_DEVICE Walk begin(const Arguments& p) {
    Walk walk{reader(p)};
    if (walk.stream >= p.streams) return walk;
    if (p.shares == 0) {
      walk.at.item = walk.stream;
      walk.end_item = walk.stream + 1;
      walk.end = 1;
      return walk;
    }
    Parts<Config::block_m>::mark_unused(p, walk.place(p, walk.stream, false));
    Parts<Config::block_m>::mark_unused(p, walk.place(p, walk.stream, true));

    u32 longest = 0;
    const auto length_of = [&](i32 b) {
      const Shape shape = shape_of(p, paged_sequence<Config::block_m>(p, b, p.group));
      const u32 length = max(shape.passes, 1) * shape.pass_length();
      longest = max(longest, length);
      return length;
    };
    const WorkLine line(p.batch, length_of);
    longest = uniform(across_wave(longest, Largest{}));
    const u32 total = line.total();
    const u32 fair = max<u32>(cdiv<u32>(total, p.streams), p.least_tiles);

    // If it costs little, each sequence gets streams of its own, and no stream starts two jobs.
    const u32 own_streams = max(p.streams / p.batch, 1);
    const u32 even = max<u32>(cdiv(longest, own_streams), p.least_tiles);
    const bool is_even = p.batch <= p.streams && even <= fair + start_cost + fair / 16;
    walk.length = is_even ? even : fair;
    walk.first = walk.length * walk.stream;
    walk.end = walk.first + walk.length;
    if (is_even) {
      const i32 b = walk.stream / own_streams;
      walk.at = {b, b * own_streams * even};
      walk.end_item = min(b + 1, p.batch);
    } else if (walk.first < total) {
      walk.at = line.find(walk.first, length_of);
      walk.end_item = p.batch;
    }
    return walk;
  }

  // Moves on by one pass. Its job does not exist if this block has no part in it.
  static PYHIP_DEVICE Tile next_job(const Arguments& p, Walk& walk) {
    Tile job = paged_sequence<Config::block_m>(p, walk.at.item, p.group);
    const Shape shape = shape_of(p, job);
    job.first_head = walk.kv_head * p.group;
    job.index = shape.passes == 0 ? -1 : walk.pass * p.row_tiles + walk.row_tile;

    const u32 first = walk.at.start + start_cost;
    const u32 end = walk.at.start + shape.pass_length();
    const bool is_last = ++walk.pass >= shape.passes;
    walk.at = {walk.at.item + i32{is_last}, p.shares != 0 ? end : 0};
    if (is_last) walk.pass = 0;
    if (p.shares == 0) return job;

    if (first >= walk.end || end <= walk.first) job.index = -1;
    const auto opener = static_cast<i32>(first / walk.length);
    job.split = {static_cast<i32>((end - 1) / walk.length) - opener + 1, walk.stream - opener,
                 walk.place(p, opener, true), walk.place(p, opener + 1, false)};
    job.shown = shape.keys.tiles_between(max(first, walk.first) - first, min(end, walk.end) - first,
                                         Config::block_n);
    return job;
  }
};

}  // namespace pyhip_aot::device::attention
