// Compiles what an op's problems are: their fields, defaults, tensors and legality.
#pragma once

#include <memory>
#include <vector>

#include "tools/plan/scope.h"

namespace pyhip_aot::tools {

struct FieldSpec {
  std::string name;
  format::FieldKind kind;
};

// In the order of a problem's values.
std::vector<FieldSpec> fields_of(const Manifest& manifest);

Graph::Varies variation_of(format::FieldKind kind);

struct CompiledSignature {
  std::unique_ptr<format::SignatureT> signature;
  std::vector<uint16_t> general_whens;  // a register for each of the manifest's general entries
};

// `symbols` are further names that messages may have to spell.
CompiledSignature compile_signature(const Manifest& manifest, const Target& target,
                                    const std::vector<std::string>& symbols);

}  // namespace pyhip_aot::tools
