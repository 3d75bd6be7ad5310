#if defined(__HIP__)
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#define SHUFFLE_DOWN(value, offset) __shfl_down(value, offset)
#define BALLOT(condition) __ballot(condition)
#else
#include <cuda_fp16.h>
#define SHUFFLE_DOWN(value, offset) __shfl_down_sync(0xFFFFFFFF, value, offset)
#define BALLOT(condition) __ballot_sync(__activemask(), condition)
#endif
