// A file of problems that the tables do not hold, one a line. Processes share it: a line that one
// has written, no other writes again. Nothing that befalls the file fails or stalls a selection.
#pragma once

#include <atomic>
#include <string>

#include "runtime/descriptor.h"
#include "runtime/select/fingerprints.h"

namespace pyhip_aot::runtime {

class MissLog {
 public:
  MissLog(const char* path, uint64_t max_bytes);

  // `line` ends in a line feed.
  void append(const std::string& line);

 private:
  // Notes the lines that the file has gained. Gives whether it ends in the middle of one.
  bool catch_up(uint64_t size);
  bool is_new(std::string_view line);
  void write_out(std::string_view text) const;

  Fingerprints lines_;
  Descriptor file_;
  uint64_t max_bytes_;
  std::atomic<uint64_t> bytes_read_ = 0;
};

}  // namespace pyhip_aot::runtime
