/* Multiplies two matrices of ones on the simulator, whose device memory is host memory:
 *   example_gemm_c sim:gfx950 build/sim.pkg [tuned.pkg...]
 * Each further package is a layer over those before it. On a GPU the calls are the same, with
 * pointers from hipMalloc or cudaMalloc. */
#include <pyhip_aot/pyhip_aot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kM = 16, kN = 64, kK = 128, kMaxLayers = 8, kOne = 0x3F80 /* in bf16 */ };

static _Alignas(16) uint16_t a[kM * kK], b[kN * kK], c[kM * kN];

static pyhip_aot_status open_device(const char* name, char** paths, int count,
                                    pyhip_aot_device** device, pyhip_aot_error* error) {
  pyhip_aot_package* layers[kMaxLayers] = {NULL};
  pyhip_aot_package* package = NULL;
  pyhip_aot_status status = PYHIP_AOT_OK;
  for (int i = 0; i < count && !status; ++i) status = pyhip_aot_open(paths[i], &layers[i], error);
  if (!status)
    status = pyhip_aot_open_layers((const pyhip_aot_package* const*)layers, count, &package, error);
  if (!status) status = pyhip_aot_device_open(package, name, NULL, device, error);

  /* The device keeps what it needs of them. */
  pyhip_aot_close(package);
  for (int i = 0; i < count; ++i) pyhip_aot_close(layers[i]);
  return status;
}

static pyhip_aot_status multiply(pyhip_aot_device* device, pyhip_aot_error* error) {
  pyhip_aot_op* gemm = NULL;
  pyhip_aot_problem problem;
  pyhip_aot_selection selection;
  if (pyhip_aot_find_op(device, "gemm", &gemm, error) ||
      pyhip_aot_problem_init(gemm, &problem, "m=16 n=64 k=128 dtype=bf16", error) ||
      pyhip_aot_select(gemm, &problem, &selection, error)) {
    return error->status;
  }

  const void* tensors[] = {a, b, c};
  void* workspace = malloc(selection.workspace_bytes);
  const pyhip_aot_status status =
      pyhip_aot_launch(&selection, tensors, 3, workspace, selection.workspace_bytes, NULL, error);
  free(workspace); /* the simulator has finished; on a GPU, wait for the stream first */
  if (status) return status;

  const uint32_t bits = (uint32_t)c[(kM * kN) - 1] << 16;
  float last = 0;
  memcpy(&last, &bits, sizeof(last));
  printf("%s gave c[15][63] = %g\n", selection.kernel, last);
  return PYHIP_AOT_OK;
}

int main(int argc, char** argv) {
  if (argc < 3 || argc > 2 + kMaxLayers || strncmp(argv[1], "sim:", 4) != 0) {
    fprintf(stderr, "usage: example_gemm_c sim:TARGET SIM.pkg [LAYER.pkg...]\n");
    return 2;
  }
  for (int i = 0; i < kM * kK; ++i) a[i] = kOne;
  for (int i = 0; i < kN * kK; ++i) b[i] = kOne;

  pyhip_aot_device* device = NULL;
  pyhip_aot_error error;
  const int failed =
      open_device(argv[1], argv + 2, argc - 2, &device, &error) || multiply(device, &error);
  if (failed) fprintf(stderr, "%s\n", error.message);
  pyhip_aot_device_close(device);
  return failed;
}
