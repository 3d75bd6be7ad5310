// libFuzzer's entry points: fuzz CORPUS [-flag=value...]
// The corpus folder's name chooses the target, and the target's seeds are written there.
#include "tests/fuzz/targets.h"
#include "tools/support/files.h"
#include "tools/support/text.h"

namespace {
const pyhip_aot::fuzz::Target* target = nullptr;
}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace pyhip_aot::tools;
  const auto targets = pyhip_aot::fuzz::targets();
  const fs::path path = *argc > 1 ? (*argv)[1] : "";
  const fs::path corpus = fs::is_regular_file(path) ? path.parent_path() : path;
  target = find_named(targets, corpus.filename().string());
  if (target == nullptr) {
    print_line(names_of(targets));
    std::_Exit(*argc > 1 ? 2 : 0);
  }
  int serial = 0;
  for (const std::string& seed : target->seeds())
    update_file(corpus / sprint("seed-{}", ++serial), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accepts(*target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
