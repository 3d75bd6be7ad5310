#include "simulator/lds.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "simulator/fault.h"

namespace pyhip_aot::simulator {

Lds::Lds(uint32_t bytes, const Ordering& ordering)
    : ordering_(ordering),
      size_(bytes),
      storage_(bytes / sizeof(Page) + 1),
      cells_(bytes / kCellBytes + 1) {}

void Lds::start_block() {
  std::ranges::fill(cells_, Cell{});
  split_cells_.clear();
  reads_.assign(1, {.stamp = {.thread = -1}});
}

uint32_t Lds::offset_of(const void* address, uint32_t bytes) const {
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(storage_.data());
  check_range(offset, bytes, bytes);
  return static_cast<uint32_t>(offset);
}

void Lds::check_range(uint64_t offset, uint32_t bytes, uint32_t alignment) const {
  if (offset >= size_ || offset + bytes > size_) {
    fault("out-of-bounds LDS access of ", bytes, " bytes at byte ", static_cast<int64_t>(offset),
          " of ", size_);
  }
  if ((offset & (alignment - 1)) != 0) {
    fault("misaligned LDS access of ", bytes, " bytes at byte ", offset);
  }
}

void Lds::check_written(const Record& record, int thread, uint32_t offset,
                        const char* access) const {
  if (record.state == State::kInFlight) {
    fault("missing wait: ", access, " LDS byte ", offset, " while thread ", record.written.thread,
          "'s copy to it is in flight");
  }
  if (record.state == State::kUnwritten || ordering_.sees(thread, record.written)) return;
  if (record.state == State::kWrittenAsync) {
    fault("missing wait: ", access, " LDS byte ", offset,
          " with no wait for the mbarrier of the copy to it");
  }
  fault("LDS race: ", access, " byte ", offset, ", which thread ", record.written.thread,
        " wrote with no barrier between");
}

void Lds::check_list(const Record& record, int thread, uint32_t offset, const char* access) const {
  for (uint32_t read = record.reads; read != 0; read = reads_[read].earlier) {
    if (ordering_.sees(thread, reads_[read].stamp)) continue;
    fault("LDS race: ", access, " byte ", offset, ", which thread ", reads_[read].stamp.thread,
          record.state == State::kUpdated ? " updated" : " read", " with no barrier between");
  }
}

void Lds::note_read(Record& record, int thread, Stamp done, uint32_t offset) {
  if (record.state == State::kUpdated) {
    check_list(record, thread, offset, "read of");
    record = {reads_[record.reads].stamp, 0, State::kWritten};
  }
  add_to_list(record, thread, done, offset, "read of");
}

void Lds::add_to_list(Record& record, int thread, Stamp done, uint32_t offset, const char* access) {
  if (record.state == State::kUnwritten) {
    fault("read of unwritten LDS at byte ", offset, "; nothing writes it, or a barrier is missing");
  }
  check_written(record, thread, offset, access);
  // Whoever sees this read will also see one that this thread sees.
  const Read& last = reads_[record.reads];
  const bool replaces =
      record.reads != 0 && (last.stamp.thread == done.thread || ordering_.sees(thread, last.stamp));
  const Read read = {done, replaces ? last.earlier : record.reads};
  if (reads_.back() != read) reads_.push_back(read);
  record.reads = static_cast<uint32_t>(reads_.size() - 1);
}

void Lds::note_write(int thread, uint32_t offset, uint32_t bytes, const Record& result) {
  update(offset, bytes, [&](Record& record, uint32_t at) {
    check_written(record, thread, at, "write to");
    check_list(record, thread, at, "write to");
    record = result;
  });
}

Lds::ByteRecords& Lds::split(Cell& cell) {
  if (cell.bytes < 0) {
    cell.bytes = static_cast<int32_t>(split_cells_.size());
    split_cells_.emplace_back();
  }
  if (!std::exchange(cell.is_split, true)) split_cells_[cell.bytes].fill(cell.whole);
  return split_cells_[cell.bytes];
}

// Neighbours that share a history share the outcome too.
template <class Update>
void Lds::update(uint32_t offset, uint32_t bytes, const Update& change) {
  Cell& cell = cells_[offset / kCellBytes];
  if (bytes == kCellBytes && !cell.is_split) return change(cell.whole, offset);
  Record* records = &split(cell)[offset % kCellBytes];
  bool agree = true;
  for (uint32_t i = 0; i < bytes;) {
    const Record before = records[i];
    Record after = before;
    change(after, offset + i);
    agree = agree && (i == 0 || after == records[0]);
    while (i < bytes && records[i] == before) records[i++] = after;
  }
  if (bytes == kCellBytes && agree) cell = {records[0], cell.bytes, false};
}

void Lds::read(int thread, uint32_t offset, uint32_t bytes) {
  update(offset, bytes, [&](Record& record, uint32_t at) {
    note_read(record, thread, ordering_.now(thread), at);
  });
}

void Lds::read_async(int thread, const std::vector<uint32_t>& fences, uint32_t offset,
                     uint32_t bytes, std::optional<Stamp> done) {
  update(offset, bytes, [&](Record& record, uint32_t at) {
    note_read(record, thread, done.value_or(ordering_.now(thread)), at);
    if (record.state == State::kWritten && record.written.time >= fences[record.written.thread]) {
      fault("missing fence: TMA or a tensor core reads LDS byte ", at, ", which thread ",
            record.written.thread, " wrote and has not published");
    }
  });
}

void Lds::write(int thread, uint32_t offset, uint32_t bytes) {
  note_write(thread, offset, bytes, {ordering_.now(thread), 0, State::kWritten});
}

void Lds::update_atomically(int thread, uint32_t offset, uint32_t bytes) {
  update(offset, bytes, [&](Record& record, uint32_t at) {
    if (record.state == State::kWritten) {
      check_list(record, thread, at, "atomic update of");
      record = {record.written, 0, State::kUpdated};
    }
    add_to_list(record, thread, ordering_.now(thread), at, "atomic update of");
  });
}

void Lds::write_async(int thread, Stamp landing, uint32_t offset, uint32_t bytes) {
  note_write(thread, offset, bytes, {landing, 0, State::kWrittenAsync});
}

void Lds::start_copy(int thread, uint32_t offset, uint32_t bytes) {
  note_write(thread, offset, bytes, {ordering_.now(thread), 0, State::kInFlight});
}

void Lds::land_copy(uint32_t offset, uint32_t bytes, const std::byte* data, uint32_t defined) {
  std::memcpy(base() + offset, data, defined);
  const auto land = [this](State state) {
    return [this, state](Record& record, uint32_t) {
      record = {ordering_.now(record.written.thread), 0, state};
    };
  };
  if (defined < bytes) update(offset, bytes, land(State::kUnwritten));
  update(offset, defined, land(State::kWritten));
}

}  // namespace pyhip_aot::simulator
