/* program PKG: makes every call of the first release, through that release's header. It runs on the
 * stand-in HIP, whose device memory is the host's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pyhip_aot.h"

#define CHECK(truth) check((truth), #truth)
#define OK(call) CHECK((call) == PYHIP_AOT_OK)
#define SAME(a, b) CHECK(strcmp((a), (b)) == 0)

/* A library that took a struct to be longer than it was would write on the mark. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are a type and a name */
#define FENCED(Type, name) \
  struct {                 \
    Type it;               \
    uint64_t mark;         \
  } name = {.mark = kMark}
/* NOLINTEND(bugprone-macro-parentheses) */

enum { kMark = 0x5AFE5AFE, kRows = 4, kCols = 2048 };

static pyhip_aot_error error;
static int failures;
static int misses;

static void check(int truth, const char* text) {
  if (truth) return;
  printf("failed: %s (the last error: %s)\n", text, error.message);
  ++failures;
}

static void count_miss(void* user_data, const char* op, const char* problem,
                       pyhip_aot_match match) {
  CHECK(user_data == &misses && match == PYHIP_AOT_MATCH_NEAREST);
  SAME(op, "scale");
  SAME(problem, "rows=101 cols=512 sign=minus");
  ++misses;
}

static void describe(const pyhip_aot_op* op, const pyhip_aot_problem* problem) {
  FENCED(pyhip_aot_field_info, field);
  CHECK(pyhip_aot_describe_field(op, pyhip_aot_field_index(op, "factor"), &field.it));
  CHECK(field.it.kind == PYHIP_AOT_FIELD_SCALAR && field.mark == kMark);
  SAME(field.it.default_text, "2");

  FENCED(pyhip_aot_tensor_info, tensor);
  CHECK(pyhip_aot_describe_tensor(op, pyhip_aot_tensor_index(op, "y"), &tensor.it));
  CHECK(tensor.it.access == PYHIP_AOT_ACCESS_OUT && tensor.it.rank == 2 && tensor.mark == kMark);
  CHECK(tensor.it.stride_fields[0] == pyhip_aot_field_index(op, "ldy"));

  struct {
    pyhip_aot_layout it[2];
    uint64_t mark;
  } layouts = {.mark = kMark};
  OK(pyhip_aot_tensor_layouts(op, problem, layouts.it, 2, &error));
  CHECK(layouts.it[1].present && layouts.it[1].shape[0] == kRows);
  CHECK(layouts.it[1].strides[0] == kCols && layouts.mark == kMark);
  SAME(layouts.it[1].dtype, "f32");
}

static void launch(pyhip_aot_op* op, const pyhip_aot_problem* problem) {
  static _Alignas(16) float x[kRows * kCols];
  static _Alignas(16) float y[kRows * kCols];
  static _Alignas(16) char workspace[256];
  FENCED(pyhip_aot_selection, chosen);
  OK(pyhip_aot_select(op, problem, &chosen.it, &error));
  CHECK(chosen.it.match == PYHIP_AOT_MATCH_EXACT && chosen.mark == kMark);
  CHECK(chosen.it.workspace_bytes == sizeof workspace);
  SAME(chosen.it.kernel, "scale_rows_l256");
  SAME(chosen.it.source, "model");

  x[kRows * kCols - 1] = 4;
  const void* tensors[] = {x, y};
  CHECK(pyhip_aot_launch(&chosen.it, tensors, 2, NULL, 0, NULL, &error) ==
        PYHIP_AOT_SHORT_WORKSPACE);
  CHECK(error.status == PYHIP_AOT_SHORT_WORKSPACE && strstr(error.message, "256 bytes") != NULL);
  OK(pyhip_aot_preload(op, problem, "rows", 1, 8, &error));
  OK(pyhip_aot_launch(&chosen.it, tensors, 2, workspace, sizeof workspace, NULL, &error));
  CHECK(y[kRows * kCols - 1] == 6 && workspace[255] == 7);

  uint64_t most = 0;
  OK(pyhip_aot_max_workspace(op, problem, NULL, 0, 0, &most, &error));
  CHECK(most == sizeof workspace);
  OK(pyhip_aot_select_config(op, problem, "scale.any.l64", &chosen.it, &error));
  CHECK(chosen.it.match == PYHIP_AOT_MATCH_NAMED);
  SAME(chosen.it.config, "scale.any.l64");
}

static pyhip_aot_device* open_device(const char* path) {
  static _Alignas(8) char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  if (file == NULL) return NULL;
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);

  pyhip_aot_package* packages[3] = {NULL, NULL, NULL};
  OK(pyhip_aot_open(path, &packages[0], &error));
  OK(pyhip_aot_open_memory(bytes, size, &packages[1], &error));
  OK(pyhip_aot_open_layers((const pyhip_aot_package* const*)packages, 2, &packages[2], &error));
  pyhip_aot_device_options options = PYHIP_AOT_DEVICE_OPTIONS_INIT;
  options.on_miss = count_miss;
  options.user_data = &misses;
  pyhip_aot_device* device = NULL;
  OK(pyhip_aot_device_open(packages[2], "hip:0", &options, &device, &error));
  for (int i = 0; i < 3; ++i) pyhip_aot_close(packages[i]);
  return device;
}

int main(int argc, char** argv) {
  pyhip_aot_device* device = argc == 2 ? open_device(argv[1]) : NULL;
  pyhip_aot_op* op = NULL;
  OK(pyhip_aot_find_op(device, pyhip_aot_op_name(device, 0), &op, &error));
  if (op == NULL) return EXIT_FAILURE;
  SAME(pyhip_aot_device_target(device), "gfx942");

  FENCED(pyhip_aot_problem, problem);
  OK(pyhip_aot_problem_init(op, &problem.it, "cols=2048", &error));
  OK(pyhip_aot_problem_set(op, &problem.it, "rows", kRows, &error));
  OK(pyhip_aot_problem_set_text(op, &problem.it, "factor", "1.5", &error));
  CHECK(problem.it.values[pyhip_aot_field_index(op, "ldx")] == PYHIP_AOT_UNSET);
  CHECK(problem.mark == kMark);
  describe(op, &problem.it);
  launch(op, &problem.it);

  pyhip_aot_selection near;
  OK(pyhip_aot_problem_init(op, &problem.it, "rows=101 cols=512 sign=minus", &error));
  OK(pyhip_aot_select(op, &problem.it, &near, &error));
  CHECK(misses == 1 && pyhip_aot_selection_count(op, PYHIP_AOT_MATCH_NEAREST) == 1);
  pyhip_aot_device_close(device);
  printf("%d failures with pyhip-aot %s\n", failures, pyhip_aot_version());
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
