// An op's problems: reading them from text, filling in defaults and judging whether they are legal.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/drivers/driver.h"
#include "runtime/program.h"

namespace pyhip_aot::runtime {

using Problem = pyhip_aot_problem;

Problem unset_problem();

class ProblemType {
 public:
  // `signature` must outlive this. Only the conditions of general entries depend on `cus`.
  ProblemType(std::string_view op, const format::Signature& signature, int64_t cus = kUndefined);

  int64_t cus() const { return cus_; }
  const std::string& op() const { return op_; }
  const format::Signature& signature() const { return *signature_; }
  const format::Field& field(uint32_t index) const { return *signature_->fields()->Get(index); }

  // Fields run: dimensions, options (with them, the key), strides, alignment, scalars.
  uint32_t dim_count() const { return dim_count_; }
  uint32_t key_count() const { return key_count_; }
  uint32_t alignment_field() const { return alignment_field_; }
  uint32_t field_count() const { return field_count_; }

  int find_field(std::string_view name) const;  // or -1
  int find_tensor(std::string_view name) const;
  uint32_t require_field(std::string_view name) const;

  void set(Problem& problem, std::string_view name, int64_t value) const;
  void set_text(Problem& problem, std::string_view name, std::string_view value) const;
  Problem parse(std::string_view text) const;

  // "m=16 n=32 dtype=bf16": those of the first `fields` fields that are set.
  std::string to_text(std::span<const int64_t> values, uint32_t fields) const;
  std::string spell_field(uint32_t field, int64_t value) const;

 private:
  std::string op_;
  const format::Signature* signature_;
  int64_t cus_;
  uint32_t dim_count_ = 0;
  uint32_t key_count_ = 0;
  uint32_t alignment_field_ = 0;
  uint32_t field_count_;
};

// A problem with its defaults filled in, and what follows from it.
class ResolvedProblem {
 public:
  ResolvedProblem(const ProblemType& type, std::span<const int64_t> given);

  bool is_legal() const { return is_legal_; }
  std::string fault() const;
  void require_legal() const;

  const ProblemType& type() const { return type_; }
  std::span<const int64_t> fields() const { return std::span(fields_).first(type_.field_count()); }
  int64_t operator[](uint16_t reg) const { return evaluation_.reach(reg); }
  bool has_output() const { return has_output_; }
  int64_t bytes() const { return bytes_; }

  // Which combination of options this is, in the order of format::Index::groups.
  uint32_t group() const;
  Region region(const format::Tensor& tensor, const void* base) const;

 private:
  const ProblemType& type_;
  mutable Evaluation evaluation_;  // runs on as later registers are asked for
  bool is_legal_;
  bool has_output_;
  int64_t bytes_;
  std::array<int64_t, PYHIP_AOT_MAX_FIELDS> fields_;
};

}  // namespace pyhip_aot::runtime
