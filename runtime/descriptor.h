#pragma once

#include <unistd.h>

namespace pyhip_aot::runtime {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int operator*() const { return number_; }

 private:
  int number_;
};

}  // namespace pyhip_aot::runtime
