/* Runs both GEMM ops from plain C, linked with libpyhip_aot.a, zstd, libdl and the C++ runtime
 * alone: both_ops PKG cuda:0|sim:TARGET [--sanitized] The inputs are small integers, so every
 * result must match bit for bit. On CUDA each problem is first launched cold inside a graph
 * capture, then replayed over a dirty workspace, then run on two streams at once. */
#include <dlfcn.h>
#include <pyhip_aot/pyhip_aot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

static void* cuda;
static const char* package_path;
static int repeats = 100;
static int is_sanitized;

static void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  _Exit(1);
}

/* Every argument of the driver calls made here is an integer or a pointer. */
static void call_cuda(const char* name, const size_t a[4]) {
  int (*function)(size_t, size_t, size_t, size_t) = NULL;
  *(void**)&function = dlsym(cuda, name);
  require(function != NULL && function(a[0], a[1], a[2], a[3]) == 0, name);
}
#define WORDS(a, b, c, d, ...) {(size_t)(a), (size_t)(b), (size_t)(c), (size_t)(d)}
#define CUDA(name, ...) call_cuda(#name, (const size_t[4])WORDS(__VA_ARGS__, 0, 0, 0, 0))

#define AOT(function, ...)                                                             \
  do {                                                                                 \
    pyhip_aot_error error;                                                             \
    require(pyhip_aot_##function(__VA_ARGS__, &error) == PYHIP_AOT_OK, error.message); \
  } while (0)

static void* host_allocate(size_t bytes) {
  void* memory = calloc(bytes + 1, 1);
  require(memory != NULL, "calloc");
  return memory;
}

static void* allocate(size_t bytes) {
  if (cuda == NULL) return host_allocate(bytes);
  void* memory = NULL;
  CUDA(cuMemAlloc_v2, &memory, bytes > 0 ? bytes : 1);
  return memory;
}

static void release(void* memory) {
  if (cuda == NULL) {
    free(memory);
  } else {
    CUDA(cuMemFree_v2, memory);
  }
}

static void copy(void* to, const void* from, size_t bytes) {
  if (cuda == NULL) {
    memcpy(to, from, bytes);
    return;
  }
  CUDA(cuCtxSynchronize, 0);
  CUDA(cuMemcpy, to, from, bytes);
  CUDA(cuCtxSynchronize, 0);
}

static void* upload(const void* host, size_t bytes) {
  void* memory = allocate(bytes);
  copy(memory, host, bytes);
  return memory;
}

static uint16_t to_bf16(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* From -2 to 2. Rows repeat every 61, which keeps the reference cheap. */
enum { kPeriod = 61 };
static int entry(size_t row, size_t column, unsigned salt) {
  return (int)(((row % kPeriod * 40503 + column + salt) * 2654435761U >> 13) % 5) - 2;
}

static void* upload_bf16(size_t rows, size_t k, unsigned salt) {
  uint16_t* host = host_allocate(rows * k * 2);
  for (size_t i = 0; i < rows * k; ++i) host[i] = to_bf16((float)entry(i / k, i % k, salt));
  void* memory = upload(host, rows * k * 2);
  free(host);
  return memory;
}

static void upload_mxfp4(size_t n, size_t k, unsigned salt, void** codes, void** scales) {
  static const uint8_t code_of[5] = {0xC, 0xA, 0x0, 0x2, 0x4};
  uint8_t* host = host_allocate(n * k / 2);
  for (size_t i = 0; i < n * k; ++i)
    host[i / 2] |= code_of[entry(i / k, i % k, salt) + 2] << (i % 2 * 4);
  *codes = upload(host, n * k / 2);
  memset(host, 127, n * k / 32);
  *scales = upload(host, n * k / 32);
  free(host);
}

typedef struct {
  const char* op;
  size_t m, n, k;
} Case;

static void check_result(Case c, const void* result, const char* how) {
  uint16_t expected[kPeriod][kPeriod];
  for (size_t i = 0; i < (size_t)kPeriod * kPeriod; ++i) {
    int sum = 0;
    for (size_t l = 0; l < c.k; ++l) sum += entry(i / kPeriod, l, 1) * entry(i % kPeriod, l, 77777);
    expected[i / kPeriod][i % kPeriod] = to_bf16((float)sum);
  }
  uint16_t* host = host_allocate(c.m * c.n * 2);
  copy(host, result, c.m * c.n * 2);
  for (size_t i = 0; i < c.m * c.n; ++i)
    require(host[i] == expected[i / c.n % kPeriod][i % c.n % kPeriod], how);
  free(host);
}

/* What a server's other thread may do while this one captures. */
static int open_and_preload(void* unused) {
  (void)unused;
  pyhip_aot_package* package = NULL;
  pyhip_aot_device* device = NULL;
  pyhip_aot_op* op = NULL;
  pyhip_aot_problem problem;
  AOT(open, package_path, &package);
  AOT(device_open, package, "cuda:0", NULL, &device);
  AOT(find_op, device, "gemm", &op);
  AOT(problem_init, op, &problem, "m=128 n=4096 k=4096");
  AOT(preload, op, &problem, NULL, 0, 0);
  pyhip_aot_device_close(device);
  pyhip_aot_close(package);
  return 0;
}

typedef struct {
  const void* tensors[4];
  size_t count;
  void* result;
  void* workspace;
  void* stream;
} Lane;

static void launch(const pyhip_aot_selection* selection, const Lane* lane) {
  AOT(launch, selection, lane->tensors, lane->count, lane->workspace, selection->workspace_bytes,
      lane->stream);
}

static void run_on_cuda(Case c, const pyhip_aot_selection* selection, Lane lanes[2]) {
  void* graph = NULL;
  void* replayable = NULL;
  thrd_t other;
  for (int i = 0; i < 2; ++i) CUDA(cuStreamCreate, &lanes[i].stream, 1);
  CUDA(cuStreamBeginCapture_v2, lanes[0].stream, 0);
  launch(selection, &lanes[0]);
  require(is_sanitized || (thrd_create(&other, open_and_preload, NULL) == thrd_success &&
                           thrd_join(other, NULL) == thrd_success),
          "thread");
  CUDA(cuStreamEndCapture, lanes[0].stream, &graph);
  CUDA(cuGraphInstantiateWithFlags, &replayable, graph, 0);
  for (int i = 0; i < repeats; ++i) {
    CUDA(cuMemsetD8Async, lanes[0].workspace, 0xFF, selection->workspace_bytes, lanes[0].stream);
    CUDA(cuMemsetD8Async, lanes[0].result, 0xFF, c.m * c.n * 2, lanes[0].stream);
    CUDA(cuGraphLaunch, replayable, lanes[0].stream);
  }
  check_result(c, lanes[0].result, "the result of a graph");
  CUDA(cuGraphExecDestroy, replayable);
  CUDA(cuGraphDestroy, graph);

  for (int i = 0; i < 2; ++i)
    CUDA(cuMemsetD8Async, lanes[i].result, 0xFF, c.m * c.n * 2, lanes[i].stream);
  const int launches = c.m * c.n * c.k < (1ULL << 30) ? 20 * repeats : 2;
  for (int i = 0; i < launches; ++i) launch(selection, &lanes[i % 2]);
  for (int i = 0; i < 2; ++i) {
    check_result(c, lanes[i].result, "the result of two streams");
    CUDA(cuStreamDestroy_v2, lanes[i].stream);
  }
}

static void run(pyhip_aot_device* device, Case c) {
  pyhip_aot_op* op = NULL;
  pyhip_aot_problem problem;
  pyhip_aot_selection selection;
  char text[96];
  snprintf(text, sizeof(text), "m=%zu n=%zu k=%zu", c.m, c.n, c.k);
  AOT(find_op, device, c.op, &op);
  AOT(problem_init, op, &problem, text);
  AOT(select, op, &problem, &selection);
  if (is_sanitized) AOT(preload, op, &problem, NULL, 0, 0);

  const int is_mxfp4 = strcmp(c.op, "gemm_mxfp4") == 0;
  void* inputs[3] = {upload_bf16(c.m, c.k, 1), NULL, NULL};
  if (is_mxfp4) {
    upload_mxfp4(c.n, c.k, 77777, &inputs[1], &inputs[2]);
  } else {
    inputs[1] = upload_bf16(c.n, c.k, 77777);
  }
  Lane lanes[2];
  for (int i = 0; i < 2; ++i) {
    lanes[i] = (Lane){{inputs[0], inputs[1], inputs[2]},
                      3 + is_mxfp4,
                      allocate(c.m * c.n * 2),
                      allocate(selection.workspace_bytes),
                      NULL};
    lanes[i].tensors[pyhip_aot_tensor_index(op, "c")] = lanes[i].result;
  }
  if (cuda != NULL) {
    run_on_cuda(c, &selection, lanes);
  } else {
    launch(&selection, &lanes[0]);
    check_result(c, lanes[0].result, "the result");
  }
  static const char* const matches[] = {"exact", "nearest", "general"};
  printf("right: %s %s, %s, %s\n", c.op, text, matches[selection.match], selection.config);
  for (int i = 0; i < 2; ++i) {
    release(lanes[i].result);
    release(lanes[i].workspace);
  }
  for (int i = 0; i < 2 + is_mxfp4; ++i) release(inputs[i]);
}

int main(int argc, char** argv) {
  static const Case small[] = {{"gemm", 37, 131, 67},
                               {"gemm", 130, 264, 192},
                               {"gemm_mxfp4", 19, 72, 2880},
                               {"gemm_mxfp4", 4, 2880, 512}};
  static const Case large[] = {{"gemm", 16, 2112, 7168},       {"gemm", 256, 3072, 1536},
                               {"gemm", 1024, 1024, 1024},     {"gemm", 1023, 1025, 1027},
                               {"gemm_mxfp4", 16, 2112, 7168}, {"gemm_mxfp4", 64, 7168, 2048},
                               {"gemm_mxfp4", 256, 3072, 1536}};
  require(argc >= 3, "usage: both_ops PKG cuda:0|sim:TARGET [--sanitized]");
  package_path = argv[1];
  is_sanitized = argc > 3;
  if (is_sanitized) repeats = 1;
  if (strcmp(argv[2], "cuda:0") == 0) {
    void* context = NULL;
    cuda = dlopen("libcuda.so.1", RTLD_NOW);
    require(cuda != NULL, "loading libcuda.so.1");
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxSetCurrent, context);
  }

  pyhip_aot_package* package = NULL;
  AOT(open, package_path, &package);
  static const int caps[] = {0, 112, 1};
  for (int cap = 0; cap < (cuda != NULL ? 3 : 1); ++cap) {
    pyhip_aot_device_options options = PYHIP_AOT_DEVICE_OPTIONS_INIT;
    pyhip_aot_device* device = NULL;
    options.max_cus = caps[cap];
    AOT(device_open, package, argv[2], &options, &device);
    for (size_t i = 0; i < sizeof(small) / sizeof(Case); ++i) run(device, small[i]);
    for (size_t i = 0; cuda != NULL && i < sizeof(large) / sizeof(Case); ++i) run(device, large[i]);
    pyhip_aot_device_close(device);
    repeats = 1;
  }
  pyhip_aot_close(package);
  return 0;
}
