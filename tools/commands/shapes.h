// The files and flags by which `db import`, `coverage` and others are told what a user serves.
#pragma once

#include "tools/commands/common.h"
#include "tools/import/demand.h"

namespace pyhip_aot::tools {

// `words` holds the files, and key=value for what they do not say.
struct ShapeOptions : Options {
  int tp = 1;
  int ep = 1;
  std::string like;
  std::string caller;
  std::vector<std::string> tokens;
  bool checks_named_ops_alone = false;  // --op leaves out the rest of a model
};

void add_model_flags(Flags& flags,
                     ShapeOptions& options);  // --tp, --ep, --like, --for and --tokens

Hints hints_from(const ShapeOptions& options);
std::vector<ShapeFile> read_shape_files(const ShapeOptions& options);

// Adds the files' problems to the tables in `db`. A row that is new there takes its kernel from the
// tables in `tuned`, if that is given and has one.
Report import_shapes(const ShapeOptions& options, Catalog& catalog, const fs::path& db,
                     bool is_dry_run, const fs::path& tuned = {});

// The files' problems in a package's terms, and a device with no driver to select each one on.
// Rows whose file names no target are for those of --target, or else for all the package's.
class PackageDemand {
 public:
  PackageDemand(PackagePointer package, const ShapeOptions& options);

  const DemandList& list() const { return list_; }
  runtime::Op& op_for(const Demand& demand);

 private:
  runtime::Device& device(const std::string& target, int64_t cus);
  DemandList read(ShapeOptions options);

  PackagePointer package_;
  Options controls_;
  std::map<std::pair<std::string, int64_t>, std::unique_ptr<runtime::Device>> devices_;
  DemandList list_;
};

}  // namespace pyhip_aot::tools
