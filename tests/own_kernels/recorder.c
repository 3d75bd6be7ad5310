/* Goes in front of a stand-in driver, and prints each launch of the tests' axpy kernel as the
 * kernel would read it. */
#include <stdint.h>
#include <stdio.h>

struct Axpy {
  uintptr_t x;
  int n;
  uintptr_t y;
  long long step;
  float a;
};

static int show(unsigned grid, unsigned block, unsigned shared, struct Axpy p) {
  printf("grid=%u block=%u shared=%u x=%#lx n=%d y=%#lx step=%lld a=%g\n", grid, block, shared, p.x,
         p.n, p.y, p.step, p.a);
  return 0;
}

int hipModuleGetFunction(void** function, void* module, const char* name) {
  *function = module;
  printf("symbol=%s\n", name);
  return 0;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return hipModuleGetFunction(function, module, name);
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void* stream, void** parameters, void** extra) {
  printf("bytes=%zu\n", *(size_t*)extra[3]);
  return show(grid_x, block_x, shared, *(struct Axpy*)extra[1]);
}

int cuLaunchKernelEx(const unsigned* config, void* function, void** p, void** extra) {
  const struct Axpy axpy = {*(uintptr_t*)p[0], *(int*)p[1], *(uintptr_t*)p[2], *(long long*)p[3],
                            *(float*)p[4]};
  return show(config[0], config[3], config[6], axpy);
}
