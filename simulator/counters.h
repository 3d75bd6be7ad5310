// What the simulator counts. docs/simulator.md defines each.
#pragma once

#include <cstdint>

namespace pyhip_aot::simulator {

struct Counters {
  int64_t launches = 0;
  int64_t blocks = 0;
  int64_t global_bytes_read = 0;
  int64_t global_bytes_written = 0;
  int64_t lds_accesses = 0;
  int64_t lds_bank_conflicts = 0;
  int64_t matrix_instructions = 0;
  int64_t barriers = 0;
};

struct CounterField {
  const char* name;
  int64_t Counters::* member;
};

inline constexpr CounterField kCounterFields[] = {
    {"launches", &Counters::launches},
    {"blocks", &Counters::blocks},
    {"global_bytes_read", &Counters::global_bytes_read},
    {"global_bytes_written", &Counters::global_bytes_written},
    {"lds_accesses", &Counters::lds_accesses},
    {"lds_bank_conflicts", &Counters::lds_bank_conflicts},
    {"matrix_instructions", &Counters::matrix_instructions},
    {"barriers", &Counters::barriers},
};

}  // namespace pyhip_aot::simulator
