// A kernel's `arguments` table: each one's type, and where it lies among the bytes of a launch.
#pragma once

#include "tools/manifest/manifest.h"
#include "tools/manifest/toml_table.h"

namespace pyhip_aot::tools {

// Fills in the kernel's arguments, paddings and argument_bytes. `origin` is the kernel's own table.
void read_arguments(const std::vector<TomlEntry>& entries, const TomlValue& origin,
                    const Manifest& op, KernelSpec& kernel);

std::string spell_type(const ArgumentSpec& argument);  // "const bf16*"

// Turns each list of arguments into the table that it stands for, so that bases join them alike.
void spell_out_argument_lists(TomlValue& document);

}  // namespace pyhip_aot::tools
