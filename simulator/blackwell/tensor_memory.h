// One block's tensor memory, with a record of who touched each column of each 16 lanes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "simulator/ordering.h"

namespace pyhip_aot::simulator::blackwell {

inline constexpr int kLanes = 128, kColumns = 512, kBandLanes = 16;

struct Region {
  int lane;
  int lanes;
  int column;
  int columns;

  static Region at(uint32_t address, int lanes, int columns) {
    return {static_cast<int>(address >> 16), lanes, static_cast<int>(address & 0xFFFF), columns};
  }
};

// One instruction's way to the memory. require_seen(earlier) throws unless it is sure to follow.
struct Access {
  Stamp done;
  std::function<void(Stamp)> require_seen;
};

// Its functions throw Fault.
class TensorMemory {
 public:
  uint32_t allocate(int columns);
  void deallocate(Region region);
  int allocated_columns() const { return allocated_; }

  void read(Region region, const Access& access);
  void write(Region region, const Access& access);
  // That all which touched it is done, whether it is still allocated or not.
  void require_idle(Region region, const Access& access);

  uint32_t* words(int lane, int column) { return &words_[lane * kColumns + column]; }

 private:
  struct Record {
    bool is_written = false;
    Stamp written;
    std::vector<Stamp> reads;  // the last of each agent
  };

  void require_allocated(Region region) const;
  template <class Visit>
  void for_each_record(Region region, const Visit& visit);

  int allocated_ = 0;  // the last columns, so that a kernel cannot count on address 0
  bool has_allocated_ = false;
  std::vector<uint32_t> words_;
  std::vector<Record> records_;
};

}  // namespace pyhip_aot::simulator::blackwell
