// What a plain source's lanes call, on their own stacks.
#include <algorithm>
#include <bit>
#include <string_view>

#include "simulator/source/block.h"

namespace pyhip_aot::simulator::source {
namespace {

using sim_abi::Access;

// Null between launches, when a library's static destructors may run.
thread_local Block* running_block = nullptr;

std::string place_in(std::string_view file, int line) {
  return runtime::concat(file.empty() ? "line " : file.substr(file.rfind('/') + 1),
                         file.empty() ? "" : ":", line);
}

}  // namespace

Block::Current::Current(Block& block) { running_block = &block; }
Block::Current::~Current() { running_block = nullptr; }

// NOLINTBEGIN(google-runtime-int): the ABI's header has no fixed-width types
const sim_abi::SourceHooks& Block::hooks() {
  static constexpr auto kPlace = []() -> Place& {
    return running_block->lanes_[running_block->running_].place;
  };
  static constexpr sim_abi::SourceHooks kHooks = {
      .position =
          [] {
            const Block& self = *running_block;
            sim_abi::Position position = {.thread = static_cast<unsigned>(self.running_)};
            std::ranges::copy(self.block_, position.block);
            std::ranges::copy(self.launch_.grid, position.grid);
            return position;
          },
      .shared_variable = [](const void* variable, unsigned long bytes,
                            unsigned long alignment) -> void* {
        Block& self = *running_block;
        uint32_t offset = 0;
        self.fibers_.guard([&] { offset = self.variables_.offset_of(variable, bytes, alignment); });
        return self.memory_.lds[0].base() + offset;
      },
      .access =
          [](const void* address, unsigned long bytes, Access kind) {
            if (running_block != nullptr) running_block->access(address, bytes, kind);
          },
      .enter_function =
          [](const void* return_address) {
            if (running_block == nullptr) return;
            Place& place = kPlace();
            place.back() = reinterpret_cast<uintptr_t>(return_address);
            place.push_back(0);
          },
      .leave_function =
          [] {
            if (running_block == nullptr) return;
            Place& place = kPlace();
            place.pop_back();
            ++place.back();  // past the lanes that are still within the call
          },
      .enter_block =
          [](const void* code) {
            if (running_block == nullptr) return;
            Place& place = kPlace();
            if (reinterpret_cast<uintptr_t>(code) <= place.back())
              running_block->stop_at(Stop::kLoop, 0);
            place.back() = reinterpret_cast<uintptr_t>(code);
          },
      .barrier =
          [](bool vote, int line) {
            running_block->stop_at(Stop::kBarrier, line, 0, static_cast<int>(vote));
            return running_block->votes_;
          },
      .wave_barrier = [](unsigned long long mask,
                         int line) { running_block->stop_at(Stop::kWaveBarrier, line, mask); },
      .exchange =
          [](sim_abi::Exchange* exchange, int line) {
            running_block->stop_at(Stop::kExchange, line, exchange->mask, 0, exchange);
          },
      .multiply =
          [](sim_abi::Matrix* registers, int detail, int line) {
            running_block->stop_at(Stop::kMatrix, line, 0, detail, registers);
          },
      .wait_for_previous_kernel =
          [] { running_block->memory_.wait_for_previous_kernel(running_block->running_); },
      .fail =
          [](const char* cause, const char* detail, const char* file, int line) {
            running_block->fibers_.guard(
                [&] { fault(cause, detail, " at ", place_in(file, line)); });
          }};
  return kHooks;
}
// NOLINTEND(google-runtime-int)

void Block::access(const void* address, uint64_t bytes, Access kind) {
  Lane& lane = lanes_[running_];
  const auto at = reinterpret_cast<uintptr_t>(address);
  if (bytes == 0 || lane.stack_top - at <= Stacks::kBytes) return;
  lane.last_access = lane.place;
  const auto offset = static_cast<int64_t>(at - reinterpret_cast<uintptr_t>(memory_.lds[0].base()));
  const bool is_shared =
      offset >= 0 && offset < architecture_.lds_bytes + SharedVariables::kGapsBytes;
  // Code written for lanes in lockstep relies on volatile to keep each access in its place.
  if (is_shared && is_lockstep_ &&
      (kind == Access::kVolatileRead || kind == Access::kVolatileWrite))
    stop_at(Stop::kWaveBarrier, 0);
  fibers_.guard([&] {
    if (is_shared) return access_shared(offset, bytes, kind);
    // Alignment is that of the source's type, which the compiler checks.
    memory_.touch_global(running_, address, std::min<uint64_t>(bytes, UINT32_MAX), 1,
                         kind != Access::kRead && kind != Access::kVolatileRead);
  });
}

// In aligned pieces of up to 16 bytes, as a compiler would copy a struct.
void Block::access_shared(int64_t start, uint64_t bytes, Access kind) {
  variables_.check(start, bytes);
  Lds& lds = memory_.lds[0];
  const bool is_read = kind == Access::kRead || kind == Access::kVolatileRead;
  for (auto offset = static_cast<uint32_t>(start); bytes > 0;) {
    const uint32_t piece =
        std::min<uint64_t>(std::bit_floor(bytes), 1U << std::countr_zero(offset | 16U));
    if (kind == Access::kAtomic) {
      lds.update_atomically(running_, offset, piece);
    } else if (is_read) {
      lds.read(running_, offset, piece);
    } else {
      lds.write(running_, offset, piece);
    }
    accesses_.record(running_ % wave_size_, offset, piece, !is_read);
    offset += piece;
    bytes -= piece;
  }
}

}  // namespace pyhip_aot::simulator::source
