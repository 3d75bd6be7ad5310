// One block's LDS, with a record of who last touched each byte.
//
// Two accesses by different threads, one of them a write, need a barrier between them: the block's,
// or for threads of one wave a wave barrier. That holds whatever order the simulator ran them in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace pyhip_aot::simulator {

class Lds {
 public:
  Lds(uint32_t bytes, int waves, int wave_size);

  void* base() { return storage_.data(); }

  void start_block();
  void block_barrier();
  void wave_barrier(int wave);

  // These throw Fault. offset_of() checks bounds and alignment.
  uint32_t offset_of(const void* address, uint32_t bytes) const;
  void read(int thread, uint32_t offset, uint32_t bytes);
  void write(int thread, uint32_t offset, uint32_t bytes);

  // A copy counts as a write from its start, and nothing may touch its bytes until it lands. Only
  // the first `defined` of them then hold data.
  void start_copy(int thread, uint32_t offset, uint32_t bytes);
  void land_copy(uint32_t offset, uint32_t bytes, const std::byte* data, uint32_t defined);

 private:
  enum class State : uint8_t { kUnwritten, kInFlight, kWritten };
  enum class Readers : uint8_t { kOneThread, kOneWave, kSeveralWaves };

  struct Record {
    uint32_t written_at = 0;
    uint32_t read_at = 0;
    uint16_t writer = 0;
    uint16_t reader = 0;  // the last
    State state = State::kUnwritten;
    Readers readers = Readers::kOneThread;
    uint16_t unused = 0;  // so that records compare as bytes
  };

  struct alignas(1024) Page {
    std::byte bytes[1024];
  };

  bool same_wave(int first, int second) const { return (first ^ second) < wave_size_; }
  bool ordered_before(int thread, int other, uint32_t time) const;
  void note_read(Record& record, int thread, uint32_t offset) const;
  void note_write(Record& record, int thread, uint32_t offset, State state) const;
  template <class Update>
  void update(uint32_t offset, uint32_t bytes, const Update& change);

  std::vector<Page> storage_;
  std::vector<Record> records_;
  int wave_size_;
  uint32_t now_ = 0;  // ticks at every barrier
  uint32_t block_barrier_at_ = 0;
  std::vector<uint32_t> wave_barrier_at_;
};

}  // namespace pyhip_aot::simulator
