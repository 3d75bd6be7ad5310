// Fills a program's weights, on several threads that each keep the bus busy.
#pragma once

#include <atomic>
#include <functional>

#include "inference/program.h"

namespace pyhip_aot::inference {

// Appends to the operands of one weight, or to one expert's share of them. They are named by what
// they add to the weight's name, and what is appended to one that no call takes is dropped.
class WeightWriter {
 public:
  using Fill = std::function<void(int64_t first_byte, std::span<std::byte> into)>;

  struct Lane {
    tools::Workbench& bench;
    std::span<std::byte> staging;
    std::atomic<int64_t>& bytes_done;
  };

  WeightWriter(const Lane& lane, const Block& memory, const std::string& weight, int64_t share,
               int64_t shares);

  bool takes(const std::string& operand) const { return places_.contains(operand); }
  const std::string& dtype(const std::string& operand) const { return places_.at(operand).dtype; }
  int64_t room(const std::string& operand) const;  // in bytes

  // `fill` is asked for whole elements, a piece at a time.
  void append(const std::string& operand, int64_t bytes, const Fill& fill);
  void append(const std::string& operand, std::span<const std::byte> bytes);
  void append_reals(const std::string& operand, std::span<const float> values);
  void fill_with(const std::string& operand, std::span<const std::byte> repeated);

  void require_full() const;

 private:
  struct Place {
    std::byte* next = nullptr;
    std::byte* end = nullptr;
    std::string dtype;
  };

  const Lane& lane_;
  std::map<std::string, Place> places_;
};

// Where a model's learned weights come from. Several threads call it at once.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  virtual void write(const tools::Matrix& matrix, WeightWriter& out) const = 0;
  virtual void write(const tools::ExpertMatrices& all, int64_t expert, WeightWriter& out) const = 0;
  virtual void write(const tools::HeadRows& rows, WeightWriter& out) const = 0;
  virtual void write(const tools::Vector& vector, WeightWriter& out) const = 0;
};

// No sequence will have more than `positions` tokens. Shows its progress on standard error.
void load_weights(const Program& program, const WeightSource& source, int64_t positions);

}  // namespace pyhip_aot::inference
