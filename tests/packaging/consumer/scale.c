/* Runs the test op on the simulator, from the package embedded in it or else from a path. */
#include <pyhip_aot/pyhip_aot.h>
#include <stdio.h>

#ifdef EMBEDDED
#include "scale_pkg.h"
#define OPEN(package, error) pyhip_aot_open_memory(scale_pkg, scale_pkg_bytes, package, error)
#else
#define OPEN(package, error) pyhip_aot_open(argv[argc - 1], package, error)
#endif

int main(int argc, char** argv) {
  _Alignas(16) float x[4] = {1, 2, 3, 4};
  _Alignas(16) float y[4] = {0};
  const void* tensors[] = {x, y};
  pyhip_aot_package* package = NULL;
  pyhip_aot_device* device = NULL;
  pyhip_aot_op* op = NULL;
  pyhip_aot_problem problem;
  pyhip_aot_selection selection;
  pyhip_aot_error error;
  const int failed = OPEN(&package, &error) ||
                     pyhip_aot_device_open(package, "sim:gfx942", NULL, &device, &error) ||
                     pyhip_aot_find_op(device, "scale", &op, &error) ||
                     pyhip_aot_problem_init(op, &problem, "rows=1 cols=4", &error) ||
                     pyhip_aot_select(op, &problem, &selection, &error) ||
                     pyhip_aot_launch(&selection, tensors, 2, NULL, 0, NULL, &error);
  if (failed) {
    puts(error.message);
  } else {
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  }
  pyhip_aot_device_close(device);
  pyhip_aot_close(package);
  return failed;
}
