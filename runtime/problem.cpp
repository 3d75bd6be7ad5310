#include "runtime/problem.h"

#include <bit>
#include <charconv>

#include "runtime/error.h"
#include "runtime/package/package.h"

namespace pyhip_aot::runtime {
namespace {

using format::FieldKind;

template <class Number>
bool parse_number(std::string_view text, Number& value) {
  const std::from_chars_result result = std::from_chars(text.begin(), text.end(), value);
  return result.ec == std::errc() && result.ptr == text.end();
}

template <class List>
int position_of(const List& list, std::string_view name) {
  for (uint32_t i = 0; i < list.size(); ++i) {
    if (view(list.Get(i)->name()) == name) return static_cast<int>(i);
  }
  return -1;
}

}  // namespace

Problem unset_problem() {
  Problem problem = {};
  std::ranges::fill(problem.values, kUndefined);
  return problem;
}

ProblemType::ProblemType(std::string_view op, const format::Signature& signature, int64_t cus)
    : op_(op), signature_(&signature), cus_(cus), field_count_(signature.fields()->size()) {
  for (const format::Field* field : *signature.fields()) {
    if (field->kind() <= FieldKind::Dim) ++dim_count_;
    if (field->kind() <= FieldKind::Option) ++key_count_;
    if (field->kind() < FieldKind::Alignment) ++alignment_field_;
  }
}

int ProblemType::find_field(std::string_view name) const {
  return position_of(*signature_->fields(), name);
}

int ProblemType::find_tensor(std::string_view name) const {
  return position_of(*signature_->tensors(), name);
}

uint32_t ProblemType::require_field(std::string_view name) const {
  const int index = find_field(name);
  if (index >= 0) return index;
  std::string known;
  for (const format::Field* field : *signature_->fields())
    append_listed(known, view(field->name()));
  fail(PYHIP_AOT_INVALID_ARGUMENT, op_, " has no field ", name, " (it has ", known, ")");
}

void ProblemType::set(Problem& problem, std::string_view name, int64_t value) const {
  const uint32_t index = require_field(name);
  const bool is_scalar = field(index).kind() == FieldKind::Scalar && value != kUndefined;
  problem.values[index] = is_scalar ? std::bit_cast<uint32_t>(static_cast<float>(value)) : value;
}

void ProblemType::set_text(Problem& problem, std::string_view name, std::string_view value) const {
  const uint32_t index = require_field(name);
  if (field(index).kind() == FieldKind::Option) {
    std::string known;
    for (const int64_t choice : *field(index).choices()) {
      const std::string spelling = spell(choice, *signature_);
      if (spelling == value) {
        problem.values[index] = choice;
        return;
      }
      append_listed(known, spelling);
    }
    fail(PYHIP_AOT_INVALID_ARGUMENT, op_, ": ", name, "=", value, " is not one of ", known);
  }
  if (field(index).kind() == FieldKind::Scalar) {
    float scalar = 0;
    if (!parse_number(value, scalar)) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, op_, ": ", name, "=", value, " is not a number");
    }
    problem.values[index] = std::bit_cast<uint32_t>(scalar);
    return;
  }
  int64_t number = 0;
  if (!parse_number(value, number) || number == kUndefined) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, op_, ": ", name, "=", value, " is not a 64-bit whole number");
  }
  problem.values[index] = number;
}

Problem ProblemType::parse(std::string_view text) const {
  constexpr std::string_view kSeparators = " ,\t\r\n";
  Problem problem = unset_problem();
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != text.npos;) {
    const std::string_view word =
        text.substr(start, text.find_first_of(kSeparators, start) - start);
    start += word.size();
    const size_t equals = word.find('=');
    if (equals == word.npos) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, op_, ": expected name=value, not ", word);
    }
    const std::string_view name = word.substr(0, equals);
    if (problem.values[require_field(name)] != kUndefined) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, op_, ": ", name, " is given twice");
    }
    set_text(problem, name, word.substr(equals + 1));
  }
  return problem;
}

std::string ProblemType::spell_field(uint32_t index, int64_t value) const {
  if (field(index).kind() == FieldKind::Option) return spell(value, *signature_);
  if (field(index).kind() != FieldKind::Scalar) return std::to_string(value);
  std::array<char, 32> digits = {};
  const auto scalar = std::bit_cast<float>(static_cast<uint32_t>(value));
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), scalar).ptr};
}

std::string ProblemType::to_text(std::span<const int64_t> values, uint32_t fields) const {
  std::string text;
  for (uint32_t i = 0; i < fields; ++i) {
    if (values[i] == kUndefined) continue;
    text += concat(text.empty() ? "" : " ", view(field(i).name()), "=", spell_field(i, values[i]));
  }
  return text;
}

// NOLINTNEXTLINE(*-member-init): the fields past the op's own are never read.
ResolvedProblem::ResolvedProblem(const ProblemType& type, std::span<const int64_t> given)
    : type_(type),
      evaluation_(Code(*type.signature().program(), *type.signature().constants()),
                  given.first(type.field_count()), type.cus()),
      is_legal_(holds(evaluation_.reach(type.signature().is_legal()))),
      has_output_(holds(evaluation_.reach(type.signature().has_output()))),
      bytes_(evaluation_.reach(type.signature().bytes())) {
  int64_t* next = fields_.data();
  for (const format::Field* field : *type.signature().fields()) {
    *next++ = evaluation_.reach(field->resolved());
  }
}

std::string ResolvedProblem::fault() const {
  for (uint32_t i = 0; i < type_.dim_count(); ++i) {
    const std::string_view name = view(type_.field(i).name());
    if (fields_[i] == kUndefined) return concat(name, " is not given; add ", name, "=<size>");
  }
  std::string text = evaluation_.first_fault(*type_.signature().checks(), type_.signature());
  for (uint32_t i = type_.key_count(); i < type_.alignment_field(); ++i) {
    const std::string_view name = view(type_.field(i).name());
    if (fields_[i] == kUndefined && text.starts_with(concat(name, "=")))
      return concat("a size or a stride is too large: ", name, " would pass 2^63 elements");
  }
  return text;
}

void ResolvedProblem::require_legal() const {
  if (!is_legal()) fail(PYHIP_AOT_INVALID_ARGUMENT, type_.op(), ": ", fault());
}

uint32_t ResolvedProblem::group() const {
  uint32_t group = 0;
  for (uint32_t i = type_.dim_count(); i < type_.key_count(); ++i) {
    const flatbuffers::Vector<int64_t>& choices = *type_.field(i).choices();
    uint32_t digit = choices.size() - 1;
    while (digit > 0 && choices.Get(digit) != fields_[i]) --digit;
    group = (group * choices.size()) + digit;
  }
  return group;
}

Region ResolvedProblem::region(const format::Tensor& tensor, const void* base) const {
  Region region = {.name = tensor.name()->c_str(),
                   .base = static_cast<std::byte*>(const_cast<void*>(base)),
                   .element_bytes = evaluation_.reach(tensor.element_bytes()),
                   .rank = static_cast<int>(tensor.shape()->size()),
                   .shape = {},
                   .strides = {},
                   .writable = tensor.access() != format::Access::In};
  for (int axis = 0; axis < region.rank; ++axis) {
    region.shape[axis] = evaluation_.reach(tensor.shape()->Get(axis));
    region.strides[axis] = evaluation_.reach(tensor.strides()->Get(axis));
  }
  return region;
}

}  // namespace pyhip_aot::runtime
