#define XXH_INLINE_ALL  // so that users need not link xxHash
#include <xxhash.h>

#include "runtime/package/layout.h"

namespace pyhip_aot::runtime {

uint64_t checksum(Bytes bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace pyhip_aot::runtime
