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

// What the plan asks of a signature when it knows the options alone.
struct SignatureRules {
  struct When {
    Node node;
    uint16_t in_program;
  };

  Graph graph;
  std::vector<Check> checks;
  std::vector<When> general_whens;  // for each of the manifest's general entries
};

struct CompiledSignature {
  std::unique_ptr<format::SignatureT> signature;
  SignatureRules rules;
};

// `symbols` are further names that messages may have to spell.
CompiledSignature compile_signature(const Manifest& manifest, const Target& target,
                                    const std::vector<std::string>& symbols);

}  // namespace pyhip_aot::tools
