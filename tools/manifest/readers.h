// Reads the parts of a manifest from TOML whose bases are already resolved.
#pragma once

#include "tools/manifest/manifest.h"

namespace pyhip_aot::tools {

Expression expression(const TomlValue& value);
Expression expression_or(const TomlRecord& record, std::string_view key, const char* otherwise);
std::optional<Expression> optional_expression(const TomlRecord& record, std::string_view key);
std::vector<Expression> expressions(const TomlValue& list, size_t least, size_t most);
Lets named_expressions(const TomlRecord& record, std::string_view key);
std::vector<Requirement> requirements(const TomlRecord& record, std::string_view key);
std::vector<Expression> needed_names(const TomlRecord& record);
std::vector<Choice> choices(const TomlValue& list);

// The text goes into generated source, so it may hold letters, digits and `others` alone.
std::string code_word(const TomlValue& value, std::string_view others);

// `op` has its fields and tensors by now.
KernelSpec read_kernel(const TomlEntry& entry, const Manifest& op);
VariantSpec read_variant(const TomlEntry& entry);
GeneralSpec read_general(const TomlValue& value);

}  // namespace pyhip_aot::tools
