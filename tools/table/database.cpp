#include "tools/table/database.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

namespace pyhip_aot::tools {
namespace {

// Without hidden files, and the lock files of Excel.
std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (entry.filename().string().find_first_of(".~") != 0) entries.insert(entry);
  }
  return entries;
}

class TableFinder {
 public:
  TableFinder(Catalog& catalog, const fs::path& db, const std::vector<std::string>& ops,
              const std::vector<std::string>& targets, Faults& faults)
      : catalog_(catalog), ops_(ops), faults_(faults) {
    refuse_broken_link(db);
    if (!fs::is_directory(db))
      refuse("the tuning tables' folder {} does not exist; check --db", shown(db));
    for (const std::string& op : ops) catalog.op(op);
    for (const std::string& target : targets)
      chosen_.push_back(catalog.target(target).architecture);

    for (const fs::path& entry : entries_of(db)) {
      const std::string name = entry.filename();
      if (fs::is_directory(entry)) {
        search(entry);
      } else if (catalog.has_op(name) && is_chosen_op(name)) {
        faults.attempt("", [&] { refuse_broken_link(entry); });
      } else if (is_named_for_a_target(entry) && looks_like_a_table(entry)) {
        suspect(entry, sprint("a table's place is {}", shown(db / "<op>" / "<target>.csv")));
      }
    }
    for (const auto& [file, advice] : suspects_) {
      if (!linked_to_.contains(real_path(file)))
        faults.add(sprint("{}: it is never read; {}", shown(file), advice));
    }
  }

  // Each as its op and target.
  const std::vector<std::pair<std::string, std::string>>& tables() const { return tables_; }

 private:
  bool is_chosen_op(const std::string& op) const { return ops_.empty() || contains(ops_, op); }
  bool is_chosen(const std::string& target) const {
    return chosen_.empty() || target.empty() || contains(chosen_, target);
  }

  // The target that the file's name mentions, if any.
  std::string target_in(const fs::path& file) const {
    const std::string name = lower(file.filename().string());
    for (const Target& target : catalog_.targets()) {
      if (name.find(target.architecture) != name.npos) return target.architecture;
    }
    return "";
  }

  // Outside an op's folder, a name such as shapes_gfx942.csv may be that of a list to import.
  bool is_named_for_a_target(const fs::path& file) const {
    return split(lower(file.filename().string()), ".")[0] == target_in(file);
  }

  // Backups, such as gfx942.csv.bak, and a workbook beside its export, do not.
  bool looks_like_a_table(const fs::path& file) const {
    const fs::path name = lower(file.filename().string());
    if (name.extension() == ".csv" || name.extension() == ".tsv") return true;
    if (name.stem().extension() == ".csv" && name.extension() == ".txt") return true;
    const std::string target = target_in(file);
    constexpr std::array kOtherForms = {"", ".txt", ".tab", ".gz", ".xls", ".xlsx", ".ods"};
    return !target.empty() && contains(kOtherForms, name.extension()) &&
           !fs::exists(file.parent_path() / (target + ".csv"));
  }

  void suspect(const fs::path& file, const std::string& advice) {
    if (is_chosen(target_in(file))) suspects_.emplace_back(file, advice);
  }

  void search(const fs::path& folder) {
    const std::string op = folder.filename();
    const bool is_op = catalog_.has_op(op);
    if (!is_op && access(folder.c_str(), R_OK | X_OK) != 0) return;  // such as lost+found
    const bool is_wanted = is_chosen_op(lower(op));
    for (const fs::path& file : entries_of(folder)) {
      const std::string target = target_in(file);
      if (is_op && !target.empty() && file.filename() == target + ".csv") {
        linked_to_.insert(real_path(file));
        if (!is_wanted || !is_chosen(target)) continue;
        faults_.attempt("", [&] {
          refuse_broken_link(file);
          tables_.emplace_back(op, target);
        });
      } else if (!is_wanted || fs::is_directory(file) || !looks_like_a_table(file)) {
        continue;
      } else if (is_op && target.empty()) {
        suspect(file, sprint("name it for one of the targets {}", names_of(catalog_.targets())));
      } else if (is_op) {
        suspect(file,
                sprint("the table is the CSV file {}.csv, so rename it or move it out", target));
      } else if (is_named_for_a_target(file)) {
        suspect(file, sprint("there is no op {}, so rename its folder or give --templates", op));
      }
    }
  }

  const Catalog& catalog_;
  const std::vector<std::string>& ops_;
  Faults& faults_;
  std::vector<std::string> chosen_;
  std::vector<std::pair<std::string, std::string>> tables_;
  std::set<fs::path> linked_to_;  // a file of any name is read if a table is a link to it
  std::vector<std::pair<fs::path, std::string>> suspects_;
};

}  // namespace

std::list<CompiledOp> find_tables(Catalog& catalog, const fs::path& db,
                                  const std::vector<std::string>& ops,
                                  const std::vector<std::string>& targets, Faults& faults) {
  const TableFinder finder(catalog, db, ops, targets, faults);
  std::list<CompiledOp> tables;
  for (const auto& table : finder.tables()) {
    const Target target = catalog.target(table.second);
    faults.attempt(shown(table_path(db, table.first, target)),
                   [&] { tables.emplace_back(catalog, table.first, target); });
  }
  return tables;
}

void require_readable_tables(Catalog& catalog, const fs::path& db,
                             const std::vector<std::string>& ops,
                             const std::vector<std::string>& targets) {
  Faults faults;
  const TableFinder finder(catalog, db, ops, targets, faults);
  faults.throw_if_any();
}

}  // namespace pyhip_aot::tools
