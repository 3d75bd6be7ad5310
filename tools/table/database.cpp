#include "tools/table/database.h"

#include <set>

namespace pyhip_aot::tools {

std::list<CompiledOp> find_tables(Catalog& catalog, const fs::path& db,
                                  const std::vector<std::string>& ops,
                                  const std::vector<std::string>& targets, Faults& faults) {
  if (!fs::is_directory(db))
    refuse("the tuning tables' folder {} does not exist; check --db", shown(db));
  for (const std::string& op : ops) catalog.op(op);
  std::vector<std::string> architectures;
  architectures.reserve(targets.size());
  for (const std::string& target : targets)
    architectures.push_back(catalog.target(target).architecture);

  std::set<fs::path> files;
  for (const fs::directory_entry& folder : fs::directory_iterator(db)) {
    if (!folder.is_directory() || folder.path().filename().string().starts_with('.')) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      if (lower(file.path().extension().string()) == ".csv") files.insert(file);
    }
  }
  std::list<CompiledOp> tables;
  for (const fs::path& file : files) {
    const std::string op = file.parent_path().filename();
    if ((!ops.empty() && !contains(ops, op)) ||
        (!targets.empty() && !contains(architectures, file.stem().string())))
      continue;
    faults.attempt(shown(file), [&] {
      const CompiledOp& table =
          tables.emplace_back(catalog, op, catalog.target(file.stem().string()));
      if (const fs::path expected = table_path(db, table); expected != file) {
        tables.pop_back();
        refuse("it is never read; rename it {}", expected.filename().string());
      }
    });
  }
  return tables;
}

}  // namespace pyhip_aot::tools
