#include "tools/plan/signature.h"
#include "tools/plan/inverse_root.h"

#include <bit>

#include "runtime/program.h"
#include "tools/plan/program_writer.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;
using format::FieldKind;

constexpr int64_t kDefaultAlignment = 16;

struct TensorNodes {
  Node dtype;
  Node element_bytes;
  Node present;
  Node used;
  std::vector<Node> shape;
  std::vector<Node> strides;
};

class SignatureCompiler {
 public:
  SignatureCompiler(const Manifest& manifest, const Target& target)
      : manifest_(manifest), specs_(fields_of(manifest)), scope_(graph_, target) {
    for (const auto& [name, path] : manifest.paths) {
      if (path_.empty() && target.is_among({name})) path_ = path.text;
    }
    scope_.define(manifest.lets);
    for (const Dim& dim : manifest.dims) add_dim(dim);
    for (const Option& option : manifest.options) add_option(option);
    for (const Requirement& rule : manifest.requirements) add_requirement_later(rule);
    has_output_ = bytes_ = graph_.literal(0);
    for (const TensorSpec& tensor : manifest.tensors) add_tensor(tensor);
    add_alignment();
    for (const Scalar& scalar : manifest.scalars) add_scalar(scalar);
    for (const auto& [position, rule] : later_) checks_[position] = scope_.compile(*rule);
    std::erase_if(checks_, [&](const Check& c) { return graph_.is_literal(c.condition, 1); });
    is_legal_ = graph_.all_checks(checks_);
    scope_.compile_all(manifest.lets);
    flops_ = scope_.compile(manifest.flops);
    scope_.define("cus", graph_.input(specs_.size(), Graph::Varies::kWithProblem));
    for (const GeneralSpec& general : manifest.generals)
      whens_.push_back(scope_.compile(general.when));
  }

  CompiledSignature finish(const std::vector<std::string>& symbols) {
    for (const std::string& name : symbols) graph_.symbol(name);
    CompiledSignature compiled;
    std::vector<Node> constants;
    compiled.signature =
        ProgramWriter::write(graph_, specs_.size() + 1, constants, [&](ProgramWriter& write) {
          auto signature = describe(write);
          const std::vector<uint16_t> registers = write(whens_);
          compiled.rules = {graph_, checks_, {}};
          for (size_t i = 0; i < whens_.size(); ++i)
            compiled.rules.general_whens.push_back({whens_[i], registers[i]});
          signature->flops = write(flops_);
          signature->checks = write.checks(checks_);
          return signature;
        });
    for (const Node node : constants) compiled.signature->constants.push_back(graph_[node].number);
    return compiled;
  }

 private:
  struct FieldNodes {
    Node resolved = {};
    std::string default_text;
  };

  Node add_field(const std::string& name, std::optional<Node> default_value, std::string text) {
    Node node = graph_.input(fields_.size(), variation_of(specs_[fields_.size()].kind));
    if (default_value) node = graph_.operation(OrElse, node, *default_value);
    scope_.define(name, node);
    fields_.push_back({node, std::move(text)});
    return node;
  }

  void add_dim(const Dim& dim) {
    const Node node = dim.default_value ? add_field(dim.name, scope_.compile(*dim.default_value),
                                                    dim.default_value->text)
                                        : add_field(dim.name, std::nullopt, "");
    checks_.push_back({graph_.within(node, dim.min, dim.max),
                       sprint("{}={{}} is outside {} to {}", dim.name, dim.min, dim.max),
                       {node}});
    checks_.push_back({graph_.divides(graph_.literal(dim.multiple_of), node),
                       sprint("{}={{}} is not a multiple of {}", dim.name, dim.multiple_of),
                       {node}});
  }

  void add_option(const Option& option) {
    const Node node =
        add_field(option.name, graph_.literal(option.choices[0].value), option.choices[0].name);
    std::optional<Node> is_known;
    for (const Choice& choice : option.choices) {
      if (!parse_integer(choice.name)) graph_.symbol(choice.name);
      const Node matches = graph_.operation(Equal, node, graph_.literal(choice.value));
      is_known = is_known ? graph_.operation(Or, *is_known, matches) : matches;
    }
    checks_.push_back({is_known.value_or(0),
                       sprint("{}={{}} is not one of {}", option.name, names_of(option.choices)),
                       {node}});
  }

  void add_scalar(const Scalar& scalar) {
    if (const std::optional<Expression>& size = scalar.inverse_root_of) {
      add_field(scalar.name, inverse_root_bits(graph_, scope_.compile(*size)),
                sprint("1 / sqrt({})", size->text));
      return;
    }
    const auto bits = [&](float value) { return graph_.literal(std::bit_cast<uint32_t>(value)); };
    Node node = bits(scalar.default_value);
    std::string text = sprint("{}", scalar.default_value);
    for (size_t i = scalar.cases.size(); i-- > 0;) {
      const auto& [when, value] = scalar.cases[i];
      node = graph_.operation(Choose, scope_.compile(when), bits(value), node);
      text = sprint("{} ? {} : {}", when.text, value, text);
    }
    add_field(scalar.name, node, text);
  }

  // The op's own rules explain a bad shape best, so they come first; but they may use strides.
  void add_requirement_later(const Requirement& rule) {
    later_.emplace_back(checks_.size(), &rule);
    checks_.emplace_back();
  }

  void add_tensor(const TensorSpec& spec) {
    TensorNodes t = {};
    t.dtype = scope_.compile(spec.dtype);
    t.element_bytes = graph_.operation(Bytes, t.dtype, t.dtype);
    if (graph_.is_literal(t.element_bytes, runtime::kUndefined)) {
      throw LocatedError(sprint("{}: {} is not a dtype (they are {})", spec.dtype.where,
                                spec.dtype.text, names_of(runtime::kDtypes)));
    }
    t.shape = scope_.compile(spec.shape);
    t.used = t.present = scope_.compile(spec.when);
    for (const Node extent : t.shape) t.used = graph_.all({t.used, extent});
    add_strides(spec, t);
    const Node bytes = graph_.operation(Multiply, span_of(t), t.element_bytes);
    checks_.push_back(
        {graph_.implies(t.used, bytes), sprint("tensor {} would pass 2^63 bytes", spec.name)});
    if (spec.max_bytes != INT64_MAX) add_size_limit(spec, t);
    if (spec.access != format::Access::In) {
      has_output_ =
          graph_.is_literal(has_output_, 0) ? t.used : graph_.operation(Or, has_output_, t.used);
    }
    Node dense_bytes = t.element_bytes;
    for (const Node extent : t.shape) dense_bytes = graph_.operation(Multiply, dense_bytes, extent);
    bytes_ = graph_.operation(Add, bytes_,
                              graph_.operation(Choose, t.present, dense_bytes, graph_.literal(0)));
    tensors_.push_back(std::move(t));
  }

  void add_size_limit(const TensorSpec& spec, const TensorNodes& t) {
    Node span = graph_.literal(1);
    for (size_t axis = 0; axis < t.shape.size(); ++axis) {
      const Node last = graph_.operation(Subtract, t.shape[axis], graph_.literal(1));
      span = graph_.operation(Add, span, graph_.operation(Multiply, last, t.strides[axis]));
    }
    const Node bytes = graph_.operation(Multiply, span, t.element_bytes);
    checks_.push_back(
        {graph_.implies(t.used, graph_.operation(LessEqual, bytes, graph_.literal(spec.max_bytes))),
         sprint("tensor {} spans {{}} bytes, over its limit of {}", spec.name, spec.max_bytes),
         {bytes}});
  }

  void add_strides(const TensorSpec& spec, TensorNodes& t) {
    const size_t last = t.shape.size() - 1;
    const size_t first_field = fields_.size();
    fields_.resize(first_field + spec.strides.size());
    t.strides.assign(t.shape.size(), graph_.literal(1));
    for (size_t axis = last; axis-- > 0;) {
      Node& stride = t.strides[axis];
      stride = graph_.operation(Multiply, t.strides[axis + 1], t.shape[axis + 1]);
      if (spec.strides.empty()) continue;
      const std::string& name = spec.strides[axis];
      const bool is_shared = spec.is_shared && axis == 0;
      if (is_shared) stride = graph_.literal(0);
      stride = graph_.operation(
          OrElse, graph_.input(first_field + axis, Graph::Varies::kWithProblem), stride);
      scope_.define(name, stride);
      fields_[first_field + axis] = {stride, is_shared ? "0" : "dense"};
      // An input may repeat itself along an outer axis; a single row needs no stride at all.
      const bool may_repeat = is_shared || (spec.access == format::Access::In && axis + 1 < last);
      const Node is_single = graph_.operation(LessEqual, t.shape[axis], graph_.literal(1));
      const Node least =
          may_repeat ? graph_.literal(0)
                     : graph_.operation(Choose, is_single, graph_.literal(0), t.shape[last]);
      checks_.push_back(
          {graph_.operation(LessEqual, least, stride),
           sprint("{}={{}} is less than the {{}} elements that tensor {} needs", name, spec.name),
           {stride, least}});
    }
  }

  Node span_of(const TensorNodes& t) {
    Node span = t.shape.back();
    for (size_t axis = 0; axis + 1 < t.shape.size(); ++axis) {
      span =
          graph_.operation(Add, span, graph_.operation(Multiply, t.shape[axis], t.strides[axis]));
    }
    return span;
  }

  void add_alignment() {
    const Node node = add_field("alignment", graph_.literal(kDefaultAlignment),
                                std::to_string(kDefaultAlignment));
    checks_.push_back({graph_.all({graph_.operation(Less, graph_.literal(0), node),
                                   graph_.divides(node, graph_.literal(int64_t{1} << 62))}),
                       "alignment={} is not a power of two",
                       {node}});
  }

  std::unique_ptr<format::TensorT> describe_tensor(size_t index, ProgramWriter& write) const {
    const TensorSpec& spec = manifest_.tensors[index];
    const TensorNodes& nodes = tensors_[index];
    auto tensor = std::make_unique<format::TensorT>();
    tensor->name = spec.name;
    tensor->summary = spec.summary;
    tensor->access = spec.access;
    tensor->optional = spec.optional;
    tensor->dtype = write(nodes.dtype);
    tensor->element_bytes = write(nodes.element_bytes);
    tensor->used = write(nodes.used);
    tensor->present = write(nodes.present);
    tensor->shape = write(nodes.shape);
    tensor->strides = write(nodes.strides);
    tensor->dtype_text = spec.dtype.text;
    std::erase(tensor->dtype_text, '\'');
    for (const Expression& extent : spec.shape) tensor->shape_text.push_back(extent.text);
    return tensor;
  }

  std::unique_ptr<format::SignatureT> describe(ProgramWriter& write) const {
    auto signature = std::make_unique<format::SignatureT>();
    signature->summary = manifest_.summary;
    signature->path = path_;
    signature->tests = manifest_.tests;
    for (size_t i = 0; i < specs_.size(); ++i) {
      format::FieldT& field = *signature->fields.emplace_back(std::make_unique<format::FieldT>());
      field.name = specs_[i].name;
      field.kind = specs_[i].kind;
      field.resolved = write(fields_[i].resolved);
      field.default_text = fields_[i].default_text;
      field.is_minor = i < manifest_.dims.size() && manifest_.dims[i].is_minor;
      field.is_unkeyed = i < manifest_.dims.size() && !manifest_.dims[i].is_keyed;
      if (const Option* option = find_named(manifest_.options, field.name)) {
        for (const Choice& choice : option->choices) field.choices.push_back(choice.value);
        field.is_minor = option->is_minor;
      }
    }
    for (size_t i = 0; i < tensors_.size(); ++i)
      signature->tensors.push_back(describe_tensor(i, write));
    for (const auto& [value, name] : graph_.symbols()) signature->symbols.push_back(name);
    signature->is_legal = write(is_legal_);
    signature->has_output = write(has_output_);
    signature->bytes = write(bytes_);
    return signature;
  }

  const Manifest& manifest_;
  std::string path_;
  std::vector<FieldSpec> specs_;
  Graph graph_;
  Scope scope_;
  std::vector<FieldNodes> fields_;
  std::vector<TensorNodes> tensors_;
  std::vector<Check> checks_;
  std::vector<std::pair<size_t, const Requirement*>> later_;
  std::vector<Node> whens_;
  Node is_legal_;
  Node has_output_;
  Node bytes_;
  Node flops_;
};

}  // namespace

std::vector<FieldSpec> fields_of(const Manifest& manifest) {
  std::vector<FieldSpec> fields;
  fields.reserve(manifest.dims.size() + manifest.options.size());
  for (const Dim& dim : manifest.dims) fields.push_back({dim.name, FieldKind::Dim});
  for (const Option& option : manifest.options) fields.push_back({option.name, FieldKind::Option});
  for (const TensorSpec& tensor : manifest.tensors) {
    for (const std::string& stride : tensor.strides) fields.push_back({stride, FieldKind::Stride});
  }
  fields.push_back({"alignment", FieldKind::Alignment});
  for (const Scalar& scalar : manifest.scalars) fields.push_back({scalar.name, FieldKind::Scalar});
  if (fields.size() > PYHIP_AOT_MAX_FIELDS || manifest.tensors.size() > PYHIP_AOT_MAX_TENSORS) {
    refuse("{}: an op has at most {} fields and {} tensors", shown(manifest.file),
           PYHIP_AOT_MAX_FIELDS, PYHIP_AOT_MAX_TENSORS);
  }
  return fields;
}

Graph::Varies variation_of(FieldKind kind) {
  return kind == FieldKind::Option ? Graph::Varies::kWithOptions : Graph::Varies::kWithProblem;
}

CompiledSignature compile_signature(const Manifest& manifest, const Target& target,
                                    const std::vector<std::string>& symbols) {
  return at_place(shown(manifest.file),
                  [&] { return SignatureCompiler(manifest, target).finish(symbols); });
}

}  // namespace pyhip_aot::tools
