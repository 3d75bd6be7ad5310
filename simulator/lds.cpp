#include "simulator/lds.h"

#include <algorithm>
#include <cstring>

#include "simulator/fault.h"

namespace pyhip_aot::simulator {

Lds::Lds(uint32_t bytes, int waves, int wave_size)
    : storage_(bytes / sizeof(Page) + 1),
      records_(bytes),
      wave_size_(wave_size),
      wave_barrier_at_(waves) {}

void Lds::start_block() {
  std::ranges::fill(records_, Record{});
  now_ = 0;
  block_barrier();
}

void Lds::block_barrier() {
  block_barrier_at_ = ++now_;
  std::ranges::fill(wave_barrier_at_, now_);
}

void Lds::wave_barrier(int wave) { wave_barrier_at_[wave] = ++now_; }

uint32_t Lds::offset_of(const void* address, uint32_t bytes) const {
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(storage_.data());
  if (offset >= records_.size() || offset + bytes > records_.size()) {
    fault("out-of-bounds LDS access of ", bytes, " bytes at byte ", static_cast<int64_t>(offset),
          " of ", records_.size());
  }
  if ((offset & (bytes - 1)) != 0) {
    fault("misaligned LDS access of ", bytes, " bytes at byte ", offset);
  }
  return static_cast<uint32_t>(offset);
}

// Whether everything that `other`'s wave did at `time` is visible to `thread`.
bool Lds::ordered_before(int thread, int other, uint32_t time) const {
  return time < block_barrier_at_ ||
         (same_wave(thread, other) && time < wave_barrier_at_[thread / wave_size_]);
}

void Lds::note_read(Record& record, int thread, uint32_t offset) const {
  if (record.state == State::kUnwritten) {
    fault("read of unwritten LDS at byte ", offset, "; nothing writes it, or a barrier is missing");
  }
  if (record.state == State::kInFlight) {
    fault("missing wait: read of LDS byte ", offset, " while thread ", record.writer,
          "'s copy to it is in flight");
  }
  if (record.writer != thread && !ordered_before(thread, record.writer, record.written_at)) {
    fault("LDS race: read of byte ", offset, ", which thread ", record.writer,
          " wrote with no barrier between");
  }
  if (record.read_at < block_barrier_at_) {
    record.readers = Readers::kOneThread;
  } else if (!same_wave(thread, record.reader)) {
    record.readers = Readers::kSeveralWaves;
  } else if (record.readers != Readers::kSeveralWaves) {
    if (ordered_before(thread, record.reader, record.read_at)) {
      record.readers = Readers::kOneThread;
    } else if (record.reader != thread) {
      record.readers = Readers::kOneWave;
    }
  }
  record.reader = static_cast<uint16_t>(thread);
  record.read_at = now_;
}

void Lds::note_write(Record& record, int thread, uint32_t offset, State state) const {
  if (record.state == State::kInFlight) {
    fault("missing wait: write to LDS byte ", offset, " while thread ", record.writer,
          "'s copy to it is in flight");
  }
  if (record.writer != thread && !ordered_before(thread, record.writer, record.written_at)) {
    fault("LDS race: write to byte ", offset, ", which thread ", record.writer,
          " wrote with no barrier between");
  }
  if (record.read_at >= block_barrier_at_) {
    const bool own = record.readers == Readers::kOneThread && record.reader == thread;
    const bool ordered = record.readers != Readers::kSeveralWaves &&
                         ordered_before(thread, record.reader, record.read_at);
    if (!own && !ordered) {
      fault("LDS race: write to byte ", offset, ", which ",
            record.reader == thread ? "other threads" : runtime::concat("thread ", record.reader),
            " read with no barrier between");
    }
  }
  record.state = state;
  record.writer = static_cast<uint16_t>(thread);
  record.written_at = now_;
}

// The bytes of one access nearly always share a history, and then share the outcome.
template <class Update>
void Lds::update(uint32_t offset, uint32_t bytes, const Update& change) {
  Record* records = &records_[offset];
  if (std::memcmp(records, records + 1, (bytes - 1) * sizeof(Record)) == 0) {
    Record changed = records[0];
    change(changed, offset);
    std::fill_n(records, bytes, changed);
  } else {
    for (uint32_t i = 0; i < bytes; ++i) change(records[i], offset + i);
  }
}

void Lds::read(int thread, uint32_t offset, uint32_t bytes) {
  update(offset, bytes, [&](Record& record, uint32_t at) { note_read(record, thread, at); });
}

void Lds::write(int thread, uint32_t offset, uint32_t bytes) {
  update(offset, bytes,
         [&](Record& record, uint32_t at) { note_write(record, thread, at, State::kWritten); });
}

void Lds::start_copy(int thread, uint32_t offset, uint32_t bytes) {
  update(offset, bytes,
         [&](Record& record, uint32_t at) { note_write(record, thread, at, State::kInFlight); });
}

void Lds::land_copy(uint32_t offset, uint32_t bytes, const std::byte* data, uint32_t defined) {
  std::memcpy(static_cast<std::byte*>(base()) + offset, data, defined);
  for (uint32_t i = 0; i < bytes; ++i) {
    records_[offset + i].state = i < defined ? State::kWritten : State::kUnwritten;
    records_[offset + i].written_at = now_;
  }
}

}  // namespace pyhip_aot::simulator
