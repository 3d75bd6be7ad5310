#include "simulator/blackwell/tensor_memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "simulator/fault.h"

namespace pyhip_aot::simulator::blackwell {

uint32_t TensorMemory::allocate(int columns) {
  if (std::exchange(has_allocated_, true)) fault("a block allocates tensor memory only once");
  if (!std::has_single_bit(static_cast<unsigned>(columns)) || columns < 32 || columns > kColumns)
    fault("tensor memory comes in powers of two from 32 to 512 columns, not ", columns);
  words_.resize(kLanes * kColumns);
  records_.resize(kLanes / kBandLanes * kColumns);
  allocated_ = columns;
  return kColumns - columns;
}

void TensorMemory::deallocate(Region region) {
  require_allocated(region);
  if (region.columns != allocated_) fault("only part of the tensor memory is freed");
  allocated_ = 0;
}

void TensorMemory::require_allocated(Region region) const {
  if (region.column < kColumns - allocated_ || region.column + region.columns > kColumns ||
      region.lane % kBandLanes != 0 || region.lane + region.lanes > kLanes) {
    fault("out-of-bounds access to ", region.columns, " columns of tensor memory at lane ",
          region.lane, ", column ", region.column, "; the block has the last ", allocated_);
  }
}

template <class Visit>
void TensorMemory::for_each_record(Region region, const Visit& visit) {
  for (int lane = region.lane; lane < region.lane + region.lanes; lane += kBandLanes) {
    for (int column = region.column; column < region.column + region.columns; ++column)
      visit(records_[lane / kBandLanes * kColumns + column], column);
  }
}

void TensorMemory::read(Region region, const Access& access) {
  require_allocated(region);
  for_each_record(region, [&](Record& record, int column) {
    if (!record.is_written) {
      fault("read of unwritten tensor memory at column ", column,
            "; nothing writes it, or the wait for a commit is missing");
    }
    access.require_seen(record.written);
    std::erase_if(record.reads, [&](Stamp read) { return read.thread == access.done.thread; });
    record.reads.push_back(access.done);
  });
}

void TensorMemory::require_idle(Region region, const Access& access) {
  if (records_.empty()) fault("the pair's other block has not allocated its tensor memory");
  for_each_record(region, [&](const Record& record, int /*column*/) {
    if (record.is_written) access.require_seen(record.written);
    std::ranges::for_each(record.reads, std::cref(access.require_seen));
  });
}

void TensorMemory::write(Region region, const Access& access) {
  require_allocated(region);
  require_idle(region, access);
  for_each_record(region, [&](Record& record, int /*column*/) {
    record.is_written = true;
    record.written = access.done;
    record.reads.clear();
  });
}

}  // namespace pyhip_aot::simulator::blackwell
