// One block's LDS, with a record of who touched each byte. Of two accesses by different threads,
// one of them a write, the later must see the earlier.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "simulator/ordering.h"

namespace pyhip_aot::simulator {

class Lds {
 public:
  Lds(uint32_t bytes, const Ordering& ordering);

  std::byte* base() { return storage_.front().bytes; }

  void start_block();

  // These throw Fault. An access is aligned to its width, which is at most 16 bytes.
  uint32_t offset_of(const void* address, uint32_t bytes) const;
  void check_range(uint64_t offset, uint32_t bytes, uint32_t alignment) const;
  void read(int thread, uint32_t offset, uint32_t bytes);
  void write(int thread, uint32_t offset, uint32_t bytes);
  // Atomic updates race with reads and writes, and not with each other.
  void update_atomically(int thread, uint32_t offset, uint32_t bytes);

  // A copy counts as a write from its start, and nothing may touch its bytes until it lands. Only
  // the first `defined` of them then hold data.
  void start_copy(int thread, uint32_t offset, uint32_t bytes);
  void land_copy(uint32_t offset, uint32_t bytes, const std::byte* data, uint32_t defined);

  // A write that `thread` orders, and that is done at `landing`.
  void write_async(int thread, Stamp landing, uint32_t offset, uint32_t bytes);

  // A read by TMA or the tensor cores, which see a thread's own stores only from before its time in
  // `fences`. It is done now, or at `done`.
  void read_async(int thread, const std::vector<uint32_t>& fences, uint32_t offset, uint32_t bytes,
                  std::optional<Stamp> done = std::nullopt);

 private:
  enum class State : uint32_t { kUnwritten, kInFlight, kWritten, kWrittenAsync, kUpdated };

  // The reads since a write form a list, whose tail other bytes may share. While a byte is
  // kUpdated, the list holds its atomic updates instead.
  struct Read {
    Stamp stamp;
    uint32_t earlier = 0;  // entry 0 ends a list

    bool operator==(const Read&) const = default;
  };

  struct Record {
    Stamp written;
    uint32_t reads = 0;
    State state = State::kUnwritten;

    bool operator==(const Record&) const = default;
  };

  // The bytes of a cell share one record for as long as they share a history.
  static constexpr uint32_t kCellBytes = 16;
  using ByteRecords = std::array<Record, kCellBytes>;

  struct Cell {
    Record whole;
    int32_t bytes = -1;  // its place in split_cells_, once it has one
    bool is_split = false;
  };

  struct alignas(1024) Page {
    std::byte bytes[1024];
  };

  void check_written(const Record& record, int thread, uint32_t offset, const char* access) const;
  void check_list(const Record& record, int thread, uint32_t offset, const char* access) const;
  void add_to_list(Record& record, int thread, Stamp done, uint32_t offset, const char* access);
  void note_read(Record& record, int thread, Stamp done, uint32_t offset);
  void note_write(int thread, uint32_t offset, uint32_t bytes, const Record& result);
  ByteRecords& split(Cell& cell);
  template <class Update>
  void update(uint32_t offset, uint32_t bytes, const Update& change);

  const Ordering& ordering_;
  uint32_t size_;
  std::vector<Page> storage_;
  std::vector<Cell> cells_;
  std::vector<ByteRecords> split_cells_;
  std::vector<Read> reads_;
};

}  // namespace pyhip_aot::simulator
