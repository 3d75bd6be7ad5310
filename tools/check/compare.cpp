#include "tools/check/compare.h"

#include <cfloat>
#include <cstring>
#include <numeric>

#include "pyhip_aot/reference_numbers.hpp"
#include "tools/support/parallel.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Reads and rounds one dtype. Any that is not a float is compared as an integer, exactly.
class ElementType {
 public:
  explicit ElementType(const HostTensor& tensor)
      : bytes_(tensor.element_bytes), is_f32_(tensor.dtype == "f32") {
    if (tensor.dtype == "bf16") half_ = &reference::kBf16;
    if (tensor.dtype == "fp16") half_ = &reference::kFp16;
    if (half_ != nullptr)
      std::tie(roundoff_, least_normal_) = std::pair(half_->unit_roundoff(), half_->least_normal());
    if (is_f32_) std::tie(roundoff_, least_normal_) = std::pair(0x1p-24, FLT_MIN);
  }

  double read(std::string_view data, int64_t element) const {
    const char* at = &data[element * bytes_];
    if (half_ != nullptr) return half_->decode(load<uint16_t>(at));
    if (is_f32_) return load<float>(at);
    if (bytes_ == 1) return load<uint8_t>(at);
    return bytes_ == 4 ? load<int32_t>(at) : static_cast<double>(load<int64_t>(at));
  }

  double rounded(double value) const {
    if (half_ != nullptr) return half_->decode(half_->encode(value));
    return is_f32_ ? static_cast<float>(value) : value;
  }

  double rounding_slack(double value) const {
    return (roundoff_ * std::abs(value)) + least_normal_;
  }

 private:
  template <class T>
  static T load(const char* at) {
    T value;
    std::memcpy(&value, at, sizeof(T));
    return value;
  }

  int64_t bytes_;
  bool is_f32_;
  const reference::HalfFormat* half_ = nullptr;
  double roundoff_ = 0;
  double least_normal_ = 0;
};

struct Tally {
  Tally(const HostTensor& tensor, double row_limit)
      : columns(tensor.shape.back()), row_limit(row_limit) {}

  int64_t columns;
  double row_limit;
  int64_t row = 0;  // the one being added to
  double row_error = 0;
  double row_norm = 0;
  int64_t first_wrong_row = -1;
  double squared_error = 0;
  double squared_norm = 0;
  int64_t wrong = 0;
  int64_t first_wrong = 0;
  double found = 0;
  double expected = 0;

  // `slack` is how far from `r` the element may be; below 0, it must equal `r_rounded`.
  void add(int64_t element, double y, double r, double r_rounded, double slack) {
    bool is_right = y == r_rounded || (std::isnan(y) && std::isnan(r_rounded));
    if (row_limit > 0 && element / columns != row) start_row(element / columns);
    if (std::isfinite(y) && std::isfinite(r_rounded)) {
      row_error += (y - r) * (y - r);
      row_norm += r * r;
      squared_error += (y - r) * (y - r);
      squared_norm += r * r;
      is_right |= std::abs(y - r) <= slack || row_limit > 0;
    }
    if (!is_right && wrong++ == 0)
      std::tie(first_wrong, found, expected) = std::tuple(element, y, r);
  }

  void start_row(int64_t next) {
    if (row_limit > 0 && first_wrong_row < 0 && row_error > row_limit * row_limit * row_norm)
      first_wrong_row = row;
    std::tie(row, row_error, row_norm) = std::tuple(next, 0, 0);
  }

  void merge(Tally later) {
    later.start_row(0);
    if (first_wrong_row < 0) first_wrong_row = later.first_wrong_row;
    if (wrong == 0)
      std::tie(first_wrong, found, expected) =
          std::tie(later.first_wrong, later.found, later.expected);
    wrong += later.wrong;
    squared_error += later.squared_error;
    squared_norm += later.squared_norm;
  }
};

std::string position_of(const HostTensor& tensor, int64_t element) {
  std::vector<std::string> indices(tensor.shape.size());
  for (size_t axis = indices.size(); axis-- > 0; element /= tensor.shape[axis]) {
    indices[axis] = std::to_string(element % tensor.shape[axis]);
  }
  return sprint("{}[{}]", tensor.name, join(indices, ","));
}

Verdict judge(const HostTensor& tensor, Tally tally, int64_t checked, double norm_limit) {
  tally.start_row(0);
  Verdict verdict = {
      "", tally.squared_error > 0 ? std::sqrt(tally.squared_error / tally.squared_norm) : 0};
  if (tally.wrong > 0) {
    verdict.fault = sprint("{} is {:.6g} where {:.6g} is expected ({} of {} elements are wrong)",
                           position_of(tensor, tally.first_wrong), tally.found, tally.expected,
                           tally.wrong, checked);
  } else if (tally.first_wrong_row >= 0) {
    verdict.fault =
        sprint("the row from {} is off by more than {:.0e} of its norm",
               position_of(tensor, tally.first_wrong_row * tally.columns), tally.row_limit);
  } else if (verdict.error > norm_limit) {
    verdict.fault = sprint("{} is off by {:.2e} of its norm, and the limit is {:.0e}", tensor.name,
                           verdict.error, norm_limit);
  }
  return verdict;
}

}  // namespace

Verdict compare_with_reference(const HostTensor& tensor, std::string_view output,
                               const Expectation& expectation) {
  const ElementType type(tensor);
  const pyhip_aot_reference_tolerance& tolerance = expectation.tolerance;
  Tally tally(tensor, tolerance.row_norm);
  for (size_t i = 0; i < expectation.elements.size(); ++i) {
    const double r = expectation.values[i];
    const double slack = type.rounding_slack(r) + (tolerance.terms * expectation.magnitudes[i]);
    double y = type.read(output, expectation.elements[i]);
    if (tolerance.exact != 0 && expectation.sums_are_inexact) {
      const double drift = tolerance.terms * expectation.magnitudes[i];
      if (type.rounded(r - drift) <= y && y <= type.rounded(r + drift)) y = type.rounded(r);
    }
    tally.add(expectation.elements[i], y, r, type.rounded(r), tolerance.exact != 0 ? -1 : slack);
  }
  return judge(tensor, tally, std::ssize(expectation.elements), tolerance.norm);
}

Verdict compare_with_baseline(const HostTensor& tensor, std::string_view output,
                              std::string_view baseline, const Expectation& sampled) {
  if (output == baseline) return {};
  const ElementType type(tensor);
  const double magnitude = std::reduce(sampled.magnitudes.begin(), sampled.magnitudes.end()) /
                           static_cast<double>(sampled.magnitudes.size());
  const bool is_exact =
      sampled.tolerance.exact != 0 && !(sampled.sums_are_inexact && magnitude > 0);
  const int64_t columns = tensor.shape.back();
  const auto tally_range = [&](int64_t begin, int64_t end) {
    Tally tally(tensor, sampled.tolerance.row_norm);
    for (int64_t element = begin * columns; element < end * columns; ++element) {
      // Each of the two was rounded, so they may lie one step apart.
      const double r = type.read(baseline, element);
      const double terms = std::max(magnitude, std::abs(r));  // no sum passes its terms
      const double slack = (2 * type.rounding_slack(r)) + (sampled.tolerance.terms * terms);
      tally.add(element, type.read(output, element), r, r, is_exact ? -1 : slack);
    }
    return tally;
  };
  Tally total(tensor, sampled.tolerance.row_norm);
  for (const Tally& part :
       map_ranges(tensor.elements / columns, 1 + ((1 << 16) / columns), tally_range))
    total.merge(part);
  return judge(tensor, total, tensor.elements, sampled.tolerance.norm);
}

}  // namespace pyhip_aot::tools
