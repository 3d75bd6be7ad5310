// One wave moves the positive elements to the front, in order. Its lanes vote in a branch that only
// some take, and must have met again by the next turn's vote.
#include "either_runtime.h"

namespace mine {

template <int sign>
__global__ void compact(const float* x, float* y, int n) {
  int count = 0;
  for (int i = threadIdx.x; i < n; i += warpSize) {
    const bool is_kept = sign * x[i] > 0;
    const int kept = __popcll(BALLOT(is_kept));
    if (is_kept) y[count + __popcll(BALLOT(1) & ((1ULL << threadIdx.x) - 1))] = x[i];
    count += kept;
  }
}
template __global__ void compact<1>(const float*, float*, int);

}  // namespace mine
