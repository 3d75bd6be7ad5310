#include "tools/commands/import_report.h"

#include "tools/model/json.h"
#include "tools/table/bans.h"
#include "tools/table/change.h"

namespace pyhip_aot::tools {
namespace {

class ReportImport {
 public:
  ReportImport(const Options& options, Catalog& catalog) : options_(options), catalog_(catalog) {}

  void read(const ConfigJson& report) {
    const Target target = target_of("its GPU", report.at("target"), options_, catalog_);
    for (const std::string kernel : report.at("ban")) {
      if (!is_plain_name(kernel)) refuse("{} is no kernel's name", kernel);
      bans_[target.architecture].insert(kernel);
    }
    for (const ConfigJson& tuned : report.value("tuned", ConfigJson::array())) {
      const std::string name = tuned.at("op");
      if (!options_.ops.empty() && !contains(options_.ops, name)) continue;
      const CompiledOp& op =
          ops_.try_emplace({target.name, name}, catalog_, name, target).first->second;
      const Row row = at_place(sprint("{} {}", name, tuned.at("problem").get<std::string>()),
                               [&] { return row_of(tuned, op, report.at("device_name")); });
      rows_[&op][row.place()] = row;
    }
  }

  Report write(bool is_dry_run) const {
    const fs::path db = writable_tuning_db(options_);
    std::vector<TableChange> changes;
    Listing tables = {{"table", "measured"}};
    for (const auto& [place, op] : ops_) {
      const Rows& rows = rows_.at(&op);
      changes.push_back({&op, [&rows](const Table& table) { return merged(rows, table); }});
      tables.rows.push_back({shown(table_path(db, op)), rows.size()});
    }
    read_bans(db, catalog_);  // a fault there must come before any change
    change_tables(db, changes, is_dry_run);
    return Report()
        .add("tables", tables)
        .add("newly_banned", add_bans(db, catalog_, bans_, is_dry_run));
  }

 private:
  using Rows = std::map<Row::Place, Row>;

  static Row row_of(const ConfigJson& tuned, const CompiledOp& op, const std::string& device) {
    Row row = {op.key_of(op.type().parse(tuned.at("problem").get<std::string>())), tuned.at("cus"),
               tuned.at("variant")};
    for (const std::string& word : split(tuned.at("parameters").get<std::string>(), " "))
      row.parameters[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    row.source = format::Source::Measured;
    row.us = tuned.at("us").get<double>();
    row.device = device;
    row.digest = tuned.at("digest");
    if (row.cus < 1 || row.cus > kMaxCus || *row.us <= 0) refuse("its cus or us is out of range");
    configure_row(row, op);
    return row;
  }

  // A row keeps its calls and its note.
  static std::vector<Row> merged(Rows rows, const Table& table) {
    table.for_each_row([&](const Row& old) {
      const auto found = rows.find(old.place());
      if (found == rows.end()) return;
      std::tie(found->second.calls, found->second.note, found->second.where) =
          std::tie(old.calls, old.note, old.where);
    });
    std::vector<Row> all;
    for (auto& [place, row] : rows) all.push_back(std::move(row));
    return all;
  }

  const Options& options_;
  Catalog& catalog_;
  Bans bans_;
  std::map<std::pair<std::string, std::string>, CompiledOp> ops_;
  std::map<const CompiledOp*, Rows> rows_;
};

}  // namespace

bool is_gpu_report(const fs::path& file) {
  if (!fs::is_regular_file(file) || lower(file.extension().string()) != ".json") return false;
  return read_text_file(file).find("\"pyhip_aot\":") != std::string::npos;
}

Report import_gpu_reports(const Options& options, Catalog& catalog, bool is_dry_run) {
  ReportImport reports(options, catalog);
  for (const std::string& file : options.words) {
    if (!is_gpu_report(file))
      throw UsageError(sprint("{} is no report; import it apart from those", file));
    const ConfigJson report = parse_config_json(read_text_file(file), file);
    at_place(file, [&] {
      try {
        reports.read(report);
      } catch (const ConfigJson::exception& error) {
        refuse("it is not as `pyhip-aot report` wrote it: {}", error.what());
      }
    });
  }
  return reports.write(is_dry_run);
}

}  // namespace pyhip_aot::tools
