#include "tools/table/change.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <map>
#include <set>

#include "tools/table/rewrite.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kMaxAttempts = 8;

struct Draft {
  fs::path file;                      // as the user knows it
  std::optional<std::string> before;  // nothing for a new file
  std::string after;
};

// By real path, since links may make several tables one file.
using Drafts = std::map<fs::path, Draft>;

// Another target's table that is the same file, or an empty path.
fs::path twin_of(const fs::path& file) {
  std::error_code ignored;
  for (const fs::path& other : fs::directory_iterator(file.parent_path(), ignored)) {
    const std::string name = other.filename();
    const bool is_table = (name.starts_with("gfx") || name.starts_with("sm_")) &&
                          other.extension() == ".csv" && name != file.filename();
    if (is_table && fs::equivalent(other, file, ignored)) return other;
  }
  return {};
}

void require_replaceable(const fs::path& file) {
  if (!fs::exists(file)) return;
  // A rename needs no leave to write the file, and root has leave for any.
  constexpr fs::perms kWrite =
      fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if ((fs::status(file).permissions() & kWrite) == fs::perms::none ||
      access(file.c_str(), W_OK) != 0) {
    refuse("{} is read-only; make it writable, or name another folder with --db", shown(file));
  }
  if (fs::hard_link_count(file) > 1) {
    refuse("{} has another hard link, which would keep the old rows; use a symbolic link or a copy",
           shown(file));
  }
}

Drafts draft_all(const fs::path& db, const std::vector<TableChange>& changes) {
  Drafts drafts;
  Faults faults;
  for (const TableChange& change : changes) {
    const fs::path file = table_path(db, *change.op);
    faults.attempt("", [&] {
      const auto earlier = drafts.find(real_path(file));
      std::optional<std::string> bytes =
          earlier != drafts.end() ? earlier->second.after : read_table_bytes(file);
      const Table table(file, bytes.value_or(""), *change.op);
      std::vector<Row> rows = change.rows(table);
      if (rows.empty()) return;
      require_replaceable(file);
      std::string after = with_rows(table, std::move(rows), !twin_of(file).empty());
      // What cannot be read back, such as a table past the limits, is not written.
      if (after.size() > kMaxTextBytes)
        refuse("{} would be larger than the limit of {} MiB", shown(file), kMaxTextBytes >> 20);
      at_place("as it would be rewritten",
               [&] { Table(file, after, *change.op).for_each_row([](Row& /*row*/) {}); });
      drafts.try_emplace(real_path(file), Draft{file, std::move(bytes), ""}).first->second.after =
          std::move(after);
    });
  }
  faults.throw_if_any();
  return drafts;
}

// Keeps Ctrl-C and the like from landing between two renames.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &old_, nullptr); }

 private:
  sigset_t old_ = {};
};

void restore(const Draft& draft) {
  if (draft.before) return write_file(draft.file, *draft.before);
  fs::remove(draft.file);
}

// Gives the table that someone who takes no lock has changed, or else writes them all.
std::optional<fs::path> commit(const Drafts& drafts) {
  const HeldSignals held;
  std::list<StagedFile> staged;
  for (const auto& [real, draft] : drafts) staged.emplace_back(draft.file, draft.after);
  for (const auto& [real, draft] : drafts) {
    if (read_table_bytes(draft.file) != draft.before) return draft.file;
  }
  auto next = drafts.begin();
  try {
    for (StagedFile& file : staged) {
      file.put_in_place();
      ++next;
    }
  } catch (const Error&) {
    for (auto done = drafts.begin(); done != next; ++done) restore(done->second);
    throw;
  }
  return std::nullopt;
}

}  // namespace

void change_tables(const fs::path& db, const std::vector<TableChange>& changes, bool is_dry_run) {
  if (is_dry_run) {
    draft_all(db, changes);
    return;
  }
  std::set<fs::path> folders;  // in one order for every process, so that none waits in a circle
  for (const TableChange& change : changes) {
    const fs::path file = table_path(db, *change.op);
    refuse_broken_link(file);
    folders.insert(real_path(file).parent_path());
  }
  const std::list<FolderLock> locks(folders.begin(), folders.end());
  for (int attempt = 1; const auto moving = commit(draft_all(db, changes)); ++attempt) {
    if (attempt == kMaxAttempts)
      refuse("{} keeps changing, so no table was written; run this again", shown(*moving));
  }
}

void require_tunable(const fs::path& db, const CompiledOp& op) {
  const fs::path file = table_path(db, op);
  require_replaceable(file);
  if (const fs::path twin = twin_of(file); !twin.empty()) {
    refuse("{} and {} are one file, but a kernel is chosen for one target; give each its own copy",
           shown(file), shown(twin));
  }
}

}  // namespace pyhip_aot::tools
