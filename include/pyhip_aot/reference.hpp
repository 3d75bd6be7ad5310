// Writes a reference plugin (reference.h) as a C++20 class:
//
//   class MyOp {
//    public:
//     explicit MyOp(const Problem& problem);
//     void make_inputs(Random& random);
//     Expected expect(std::string_view output, int64_t element);
//     Tolerance tolerance(std::string_view output) const;
//     void review(std::string_view output);  // only if a tolerance says `reviewed`; throws a fault
//   };
//   PYHIP_AOT_REFERENCE(MyOp)
//
// Each thread has an object of its own, and asks it for elements in ascending order.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "pyhip_aot/reference.h"
#include "pyhip_aot/reference_numbers.hpp"

namespace pyhip_aot::reference {

using Tolerance = pyhip_aot_reference_tolerance;

struct Expected {
  double value = 0;
  double magnitude = 0;

  void add(double term) {
    value += term;
    magnitude += std::abs(term);
  }
};

class Problem {
 public:
  explicit Problem(const pyhip_aot_reference_problem& raw) : raw_(raw) {}

  bool wants_exact() const { return raw_.wants_exact != 0; }
  std::string_view option(std::string_view name) const { return field(name); }
  int64_t integer(std::string_view name) const { return std::stoll(field(name)); }
  double scalar(std::string_view name) const { return std::stof(field(name)); }

  std::string_view dtype(std::string_view tensor) const {
    return find(std::span(raw_.tensors, raw_.tensor_count), tensor).dtype;
  }

  template <class T>
  std::span<T> tensor(std::string_view name) const {
    const auto& found = find(std::span(raw_.tensors, raw_.tensor_count), name);
    return {static_cast<T*>(found.data), static_cast<size_t>(found.elements)};
  }

  // In make_inputs(): the kernel gets null for this optional input, and it is empty from then on.
  void leave_out(std::string_view name) const {
    const auto& found = find(std::span(raw_.tensors, raw_.tensor_count), name);
    const_cast<pyhip_aot_reference_tensor&>(found).elements = 0;
  }

 private:
  const char* field(std::string_view name) const {
    return find(std::span(raw_.fields, raw_.field_count), name).value;
  }

  template <class T>
  static const T& find(std::span<const T> list, std::string_view name) {
    for (const T& item : list) {
      if (item.name == name) return item;
    }
    throw std::runtime_error("the package's op has no " + std::string(name) +
                             "; use the references of the release that built it");
  }

  pyhip_aot_reference_problem raw_;
};

// Fills with N(0, 1), or with integers from -3 to 3 where exact arithmetic is wanted.
inline void fill_half(std::span<uint16_t> tensor, HalfFormat format, bool exact, Random& random) {
  // Drawing from a pool is several times quicker than rounding each number.
  std::vector<uint16_t> pool(1 << 12);
  for (uint16_t& value : pool) {
    value = format.encode(exact ? static_cast<double>(random.between(-3, 3)) : random.normal());
  }
  uint64_t bits = 0;
  for (size_t i = 0; i < tensor.size(); ++i, bits >>= 12) {
    if (i % 4 == 0) bits = random.bits();
    tensor[i] = pool[bits % pool.size()];
  }
}

namespace detail {

template <class Reference, class Body>
const char* guarded(const pyhip_aot_reference_problem* problem, Body body) {
  thread_local std::string message;
  try {
    Reference reference{Problem(*problem)};
    body(reference);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

template <class Reference>
inline constexpr pyhip_aot_reference kPlugin = {
    PYHIP_AOT_REFERENCE_VERSION,
    [](const pyhip_aot_reference_problem* problem, uint64_t seed) {
      Random random(seed);
      return guarded<Reference>(problem, [&](Reference& r) { r.make_inputs(random); });
    },
    [](const pyhip_aot_reference_problem* problem, const char* output, const int64_t* elements,
       size_t count, double* values, double* magnitudes) {
      return guarded<Reference>(problem, [&](Reference& r) {
        for (size_t i = 0; i < count; ++i) {
          const Expected expected = r.expect(output, elements[i]);
          values[i] = expected.value;
          magnitudes[i] = expected.magnitude;
        }
      });
    },
    [](const pyhip_aot_reference_problem* problem, const char* output, Tolerance* tolerance) {
      return guarded<Reference>(problem, [&](Reference& r) { *tolerance = r.tolerance(output); });
    },
    [](const pyhip_aot_reference_problem* result, const char* output) {
      return guarded<Reference>(result, [&](Reference& r) {
        if constexpr (requires { r.review(output); }) {
          r.review(output);
        } else {
          throw std::runtime_error("the reference has no review()");
        }
      });
    }};

}  // namespace detail
}  // namespace pyhip_aot::reference

#define PYHIP_AOT_REFERENCE(Reference)                          \
  const pyhip_aot_reference* pyhip_aot_reference_entry() {      \
    return &::pyhip_aot::reference::detail::kPlugin<Reference>; \
  }
