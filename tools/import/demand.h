// Matches what files ask for with the ops at hand, and accounts for every row.
#pragma once

#include <functional>
#include <map>

#include "runtime/problem.h"
#include "tools/import/wanted.h"
#include "tools/manifest/catalog.h"
#include "tools/support/report.h"

namespace pyhip_aot::tools {

struct Demand {
  std::string target;
  std::string op;
  runtime::Problem problem;  // legal, and with strides where the file gave them
  int64_t cus;               // 0 unless the file gave a count for this target
  bool is_own_target;        // the file names this target
  int64_t calls;
  std::string where;
};

class DemandList {
 public:
  // The op's problems on a target, or null if there is no such op there.
  using FindOp =
      std::function<const runtime::ProblemType*(const std::string& target, const std::string& op)>;

  struct Targets {
    std::vector<std::string> known;
    std::vector<std::string> chosen;     // take every row, whatever target its file names
    std::vector<std::string> fallback;   // take the rows whose file names none; if empty, ask
    std::vector<Target> described = {};  // where there is a catalog; else the stock ones
  };

  DemandList(const std::vector<ShapeFile>& files, const Hints& hints, Targets targets,
             FindOp find_op);

  const std::vector<Demand>& served() const { return served_; }
  int64_t unserved_count() const { return unserved_count_; }

  // The files, and why rows were not served or were served with a difference.
  void add_to(Report& report) const;

 private:
  struct Tally {
    int64_t rows = 0;
    std::string first;
  };

  const Target* described(const std::string& target) const;
  void add(const Wanted& wanted, const std::string& file);
  void add(const Wanted& wanted, const std::string& target, bool keeps_cus);
  std::string fill(const Wanted& wanted, const runtime::ProblemType& type, const std::string& fp8,
                   runtime::Problem& problem);
  void note(bool is_served, const std::string& reason, const Wanted& wanted);

  Hints hints_;
  Targets targets_;
  FindOp find_op_;
  Listing files_ = {{"file", "format", "rows", "other_lines"}};
  std::vector<Demand> served_;
  std::map<std::pair<bool, std::string>, Tally> notes_;
  std::map<std::string, bool> is_hint_known_;
  int64_t unserved_count_ = 0;
};

}  // namespace pyhip_aot::tools
