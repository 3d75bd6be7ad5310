// Steps of a model on a device: their memory, and their calls bound to it.
#pragma once

#include <deque>

#include "inference/numbers.h"
#include "pyhip_aot/sequence.hpp"
#include "tools/check/workbench.h"
#include "tools/model/step.h"

namespace pyhip_aot::inference {

struct Buffer {
  tools::Operand::Kind kind;
  std::string dtype;
  int64_t bytes = 0;
  int64_t offset = 0;  // in its block
};

// Buffers that lie one after another.
struct Block {
  std::map<std::string, Buffer> buffers;
  int64_t bytes = 0;
  std::byte* device = nullptr;

  void lay_out();
  std::byte* address(const std::string& name) const { return device + buffers.at(name).offset; }
};

// Writes a step's inputs where one copy can take them to the device.
class Inputs {
 public:
  Inputs(const Block& block, std::byte* host) : block_(block), host_(host) {}

  bool has(const std::string& name) const { return block_.buffers.contains(name); }

  // Does nothing if no call of the step takes `name`.
  template <class T>
  void set(const std::string& name, const std::vector<T>& values) const {
    set_bytes(name, std::as_bytes(std::span(values)));
  }

 private:
  void set_bytes(const std::string& name, std::span<const std::byte> bytes) const;

  const Block& block_;
  std::byte* host_;
};

class Program {
 public:
  struct Step {
    std::vector<tools::Call> calls;
    std::vector<Problem> problems;
    Block inputs;
    Sequence sequence;
  };

  Program(Device device, tools::Workbench& bench) : device_(std::move(device)), bench_(bench) {}

  // Refuses a call that no op or no kernel of the package serves.
  const Step& add(std::vector<tools::Call> calls);

  // After the last add(). Refuses if the device has too little memory.
  void allocate();

  const Device& device() const { return device_; }
  const Block& memory() const { return shared_; }
  std::vector<const tools::Weight*> weights() const;
  int64_t bytes_of(tools::Operand::Kind kind) const;

  void launch(const Step& step) const { step.sequence.launch(workspace_, bench_.stream()); }

  // These wait for the stream.
  void write(const std::string& name, std::span<const std::byte> bytes) const;
  Bytes read(const std::string& name) const;

 private:
  Problem plan(const tools::Call& call, Block& inputs);
  void bind(Step& step);

  Device device_;
  tools::Workbench& bench_;
  std::deque<Step> steps_;
  Block shared_;
  Workspace workspace_;
  tools::DeviceMemory allocation_;
};

}  // namespace pyhip_aot::inference
