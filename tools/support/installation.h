// Where the tool's own files are. They lie around the program, so that the tree can be moved.
#pragma once

#include "tools/support/files.h"

namespace pyhip_aot::tools::installation {

inline fs::path program() { return fs::read_symlink("/proc/self/exe"); }

inline fs::path folder(const fs::path& relative) {
  return fs::weakly_canonical(program().parent_path().parent_path() / relative);
}

inline fs::path templates() { return folder("share/pyhip_aot/templates"); }
inline fs::path tuning_db() { return folder("share/pyhip_aot/tuning_db"); }
inline fs::path models() { return folder("share/pyhip_aot/models"); }
inline fs::path generators() { return folder("share/pyhip_aot/generators"); }
inline fs::path peer_timer() { return folder("share/pyhip_aot/peer_timer") / "time_peers.py"; }
inline fs::path references() { return folder("lib/pyhip_aot/references"); }

}  // namespace pyhip_aot::tools::installation
