#include "tools/model/family.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// What every family starts from. It is no model_type.
constexpr const char* kBaseFamily = "base";

TomlRecord family_record(const TomlValue& entry) {
  return {entry,
          {"like", "also", "generates", "inert", "keys", "traits", "let", "modules", "products",
           "norms", "gaps"}};
}

Expression family_expression(const TomlValue& value) {
  if (value.kind != TomlValue::Kind::kInteger && value.kind != TomlValue::Kind::kBoolean)
    return {value.string(), value.where};
  return {value.spelling, value.where};
}

void change_key(FamilyKey& key, const TomlValue& value) {
  if (value.kind != TomlValue::Kind::kTable) {
    key.fallback = value;
    return;
  }
  const TomlRecord record(value, {"default", "from", "as", "letters", "needed"});
  key.fallback = record.at("default");
  if (record.find("from") != nullptr) key.from = record.strings("from");
  key.is_needed |= record.flag("needed");
  for (const auto& [word, letter] : record.table("letters")) key.letters[letter.string()[0]] = word;
  if (const TomlValue* form = record.find("as")) {
    if (form->string() != "layer_numbers" && form->string() != "length")
      form->refuse("as is layer_numbers or length");
    key.form =
        form->string() == "length" ? FamilyKey::Form::kLength : FamilyKey::Form::kLayerNumbers;
  }
}

// A part that the family inherits keeps the fields that it does not restate.
void change_parts(std::map<std::string, FamilyPart>& parts, const std::vector<TomlEntry>& changes,
                  const FamilyPart& defaults) {
  for (const auto& [name, fields] : changes) {
    FamilyPart& part = parts.try_emplace(name, defaults).first->second;
    for (const auto& [field, value] : fields.table()) {
      if (!defaults.contains(field)) value.refuse(sprint("{} means nothing here", field));
      part[field] = family_expression(value);
    }
  }
}

}  // namespace

Families::Families(const fs::path& folder) {
  if (!fs::is_directory(folder))
    refuse("the families of models are missing from {}", shown(folder));
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    if (file.path().extension() != ".toml") continue;
    const TomlValue document = parse_toml(read_toml_text(file), file);
    for (const auto& [name, entry] : document.table()) {
      entries_[name] = entry;
      if (name == kBaseFamily) continue;
      std::vector<std::string> types = family_record(entry).strings("also");
      types.push_back(name);
      for (const std::string& type : types) {
        if (!by_type_.try_emplace(type, name).second) entry.refuse(type + " is described twice");
      }
    }
  }
}

Family Families::at(const std::string& model_type) const {
  return resolve(by_type_.at(model_type), 0);
}

std::vector<std::string> Families::names() const {
  std::vector<std::string> names;
  for (const auto& [type, family] : by_type_) {
    if (type == family) names.push_back(type);
  }
  return names;
}

Family Families::resolve(const std::string& name, int depth) const {
  if (!entries_.contains(name)) refuse("a family is like {}, which is not described", name);
  if (depth > std::ssize(entries_)) refuse("the family {} is like itself", name);
  const TomlRecord record = family_record(entries_.at(name));
  const bool is_base = name == kBaseFamily;
  Family family = is_base ? Family() : resolve(record.string("like", kBaseFamily), depth + 1);
  family.name = name;
  family.generates = record.flag("generates");
  for (const std::string& key : record.strings("inert")) family.inert.push_back(key);
  for (const auto& [key, value] : record.table("keys"))
    change_key(family.keys.try_emplace(key, FamilyKey{{}, {key}, {}, {}}).first->second, value);
  for (const auto& [trait, value] : record.table("traits")) {
    if (!is_base && !family.traits.contains(trait)) value.refuse(trait + " is not a trait");
    family.traits[trait] = family_expression(value);
  }
  for (const auto& [let, value] : record.table("let"))
    family.traits[let] = family_expression(value);
  for (const auto& [role, names] : record.table("modules")) {
    if (!is_base && !family.modules.contains(role)) names.refuse(role + " is not a module's role");
    std::vector<std::string>& modules = family.modules[role] = {};
    for (const TomlValue& module : names.one_or_many()) modules.push_back(module.string());
    if (modules.empty()) names.refuse("name at least one module");
  }
  change_parts(family.products, record.table("products"),
               {{"when", {"1"}},
                {"module", {""}},
                {"n", {"hidden"}},
                {"k", {"hidden"}},
                {"bias", {"0"}},
                {"cut", {"'none'"}},
                {"copied", {"0"}},
                {"quantised", {"1"}}});
  change_parts(family.norms, record.table("norms"),
               {{"when", {"1"}}, {"rows", {"1"}}, {"cols", {"hidden"}}, {"cut", {"'none'"}}});
  change_parts(family.gaps, record.table("gaps"),
               {{"when", {"1"}}, {"instead_of", {"'none'"}}, {"what", {""}}});
  return family;
}

}  // namespace pyhip_aot::tools
