// Reviews the codes `y` and the `scale` of an op that quantises results which it only approximates.
#pragma once

#include "formats.hpp"

namespace pyhip_aot::reference {

class QuantisedRows {
 public:
  QuantisedRows(const Problem& problem, int64_t rows, int64_t columns)
      : problem_(problem), rows_(rows), columns_(columns) {}

  bool reviews(std::string_view output) const {
    return problem_.option("format") != "none" && (output == "y" || output == "scale");
  }

  // Some values then saturate.
  void make_inputs() const {
    for (float& scale : problem_.tensor<float>("static_scale")) scale = 0.013F;
  }

  // `wide` has the results' type, and expect(element) gives them as an op with no format has them.
  template <class Expect>
  void review(std::string_view output, const RealTensor& wide, const Expect& expect) const {
    if (output != "y") return;  // the codes' review covers the scales
    const std::string_view scaling = problem_.option("scaling");
    const int64_t width = scaling == "block" ? 128 : columns_;
    const int64_t blocks = (columns_ + width - 1) / width;
    const bool is_turned = problem_.option("scale_layout") == "km";
    const int64_t row_step = 1 + (rows_ * columns_ >> 22);  // a sample of a large problem's rows
    for (int64_t row = 0; row < rows_; row += row_step) {
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t first = (row * columns_) + (block * width);
        std::vector<Range> ranges;
        for (int64_t i = 0; i < std::min(width, columns_ - (block * width)); ++i) {
          const auto [value, magnitude] = expect(first + i);
          ranges.emplace_back(wide.rounded(value - (kSlack * magnitude)),
                              wide.rounded(value + (kSlack * magnitude)));
        }
        const int64_t at =
            scaling == "static" ? 0 : (is_turned ? (block * rows_) + row : (row * blocks) + block);
        review_group(first, ranges, problem_.tensor<float>("scale")[at]);
      }
    }
  }

 private:
  using Range = std::pair<double, double>;
  static constexpr double kSlack = 0x1p-16;

  Range scales_for(const std::vector<Range>& ranges) const {
    const std::span<float> given = problem_.tensor<float>("static_scale");
    if (!given.empty()) return {given[0], given[0]};
    Range largest = {0, 0};
    for (const auto& [low, high] : ranges) {
      largest = {std::max({largest.first, low, -high}), std::max({largest.second, -low, high})};
    }
    const bool rounds_up = problem_.option("scale_rounding") == "pow2";
    return {format_.scale_for(largest.first, rounds_up),
            format_.scale_for(largest.second, rounds_up)};
  }

  void review_group(int64_t first, const std::vector<Range>& ranges, float scale) const {
    const auto require = [&](const Range& range, double found, const std::string& what,
                             int64_t at) {
      if (range.first <= found && found <= range.second) return;
      throw std::runtime_error(what + " of element " + std::to_string(at) + " is " +
                               std::to_string(found) + " where " + std::to_string(range.first) +
                               " is expected");
    };
    require(scales_for(ranges), scale, "the scale", first);
    const auto coded = [&](double value) { return format_.decode(format_.encode(value, scale)); };
    const std::span<uint8_t> codes = problem_.tensor<uint8_t>("y");
    for (int64_t at = first; const auto& [low, high] : ranges) {
      require({coded(low), coded(high)}, format_.decode(codes[at]), "the code", at);
      ++at;
    }
  }

  Problem problem_;
  int64_t rows_;
  int64_t columns_;
  ByteFormat format_{problem_.option("format")};
};

}  // namespace pyhip_aot::reference
