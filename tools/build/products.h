// Judges what Ninja makes in a target's folder: objects, libraries and the package. It goes by
// contents, since `cp -p`, `tar` and `rsync` change a file and leave it an old date. Ninja is told
// of no header, and only makes what is missing.
#pragma once

#include "tools/build/ledger.h"
#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {

// Removes the products that no longer follow from their sources, and records in the ledger those
// that Ninja has made since the last call. Gives the names of those that it removed.
std::vector<std::string> remove_stale_products(const PlannedTarget& target, uint64_t program_digest,
                                               Ledger& ledger);

// Says that Ninja is about to start, so that what it finishes is kept even if this process is
// killed.
void expect_products(const fs::path& folder, Ledger& ledger);

}  // namespace pyhip_aot::tools
