// One expert's part of the tensors that describe all experts' weights.
#pragma once

#include "common/int4.h"

namespace pyhip_aot::device::moe {

template <class T, class Arguments>
PYHIP_DEVICE int4::Groups<T> groups_of_expert(const Arguments& p, i64 expert) {
  const i32 groups = cdiv(p.k, p.group);
  const i64 first = expert * p.n * groups;
  return {{static_cast<const T*>(p.w_scale) + first, groups, p.n, groups},
          p.w_zero != nullptr ? p.w_zero + first : nullptr,
          groups,
          p.group};
}

}  // namespace pyhip_aot::device::moe
