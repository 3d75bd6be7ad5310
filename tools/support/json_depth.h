// The JSON library recurses as deep as a document nests, so a foreign one is measured first.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace pyhip_aot::tools {

inline constexpr int kMaxJsonDepth = 64;

class JsonDepthGauge final : public nlohmann::json::json_sax_t {
 public:
  // A document that is malformed before it gets too deep is left for the parser to refuse.
  static bool is_too_deep(std::string_view document, nlohmann::json::input_format_t format) {
    JsonDepthGauge gauge;
    nlohmann::json::sax_parse(document, &gauge, format, /*strict=*/true, /*ignore_comments=*/true);
    return gauge.depth_ > kMaxJsonDepth;
  }

  bool start_object(size_t /*size*/) override { return ++depth_ <= kMaxJsonDepth; }
  bool start_array(size_t /*size*/) override { return ++depth_ <= kMaxJsonDepth; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(std::string& /*name*/) override { return true; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  int depth_ = 0;
};

}  // namespace pyhip_aot::tools
