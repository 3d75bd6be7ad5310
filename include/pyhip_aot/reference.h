/* The interface of a reference plugin: a host library, named <op>.so, that makes an op's inputs and
 * says what its outputs must be. `pyhip-aot test`, `bench` and `tune` load it; it is never packed.
 * reference.hpp lets one be written as a C++ class. */
#ifndef PYHIP_AOT_REFERENCE_H_
#define PYHIP_AOT_REFERENCE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PYHIP_AOT_REFERENCE_VERSION 1

typedef struct pyhip_aot_reference_field {
  const char* name;
  const char* value; /* as on the command line */
} pyhip_aot_reference_field;

/* In host memory, dense and row-major whatever the problem's strides are. */
typedef struct pyhip_aot_reference_tensor {
  const char* name;
  const char* dtype;
  int64_t elements; /* 0 for an absent tensor; make_inputs may set an optional input's to 0 */
  void* data;       /* NULL for one that is only written */
} pyhip_aot_reference_tensor;

typedef struct pyhip_aot_reference_problem {
  const pyhip_aot_reference_field* fields;
  size_t field_count;
  const pyhip_aot_reference_tensor* tensors;
  size_t tensor_count;
  /* Nonzero asks for inputs, such as small integers, on which arithmetic is exact if it can be. */
  int32_t wants_exact;
} pyhip_aot_reference_problem;

/* With y the output, r the expected value, S its magnitude and u the output type's unit roundoff:
 * |y - r| <= norm * |r| in the 2-norm, and |y - r| <= u * |r| + terms * S for every element. */
typedef struct pyhip_aot_reference_tolerance {
  double norm;
  double terms;
  int32_t exact;    /* nonzero: y is r rounded once, and nothing else */
  int32_t reviewed; /* nonzero: there is no one r, so `review` is asked and `expect` is not */
  double
      row_norm; /* above 0: the limit in the 2-norm for each row, in place of any for an element */
} pyhip_aot_reference_tolerance;

/* A function returns NULL, or a message that lasts until this thread's next call. */
typedef struct pyhip_aot_reference {
  int32_t version;
  const char* (*make_inputs)(const pyhip_aot_reference_problem* problem, uint64_t seed);
  /* For each of `count` ascending element numbers of `output`: its value before the last rounding,
   * and its formula with every term made positive. Called from several threads at once. */
  const char* (*expect)(const pyhip_aot_reference_problem* problem, const char* output,
                        const int64_t* elements, size_t count, double* values, double* magnitudes);
  const char* (*tolerance)(const pyhip_aot_reference_problem* problem, const char* output,
                           pyhip_aot_reference_tolerance* tolerance);
  /* Its message says what is wrong with `output`. In `result`, every output and inout tensor holds
   * what the kernel left there. */
  const char* (*review)(const pyhip_aot_reference_problem* result, const char* output);
} pyhip_aot_reference;

__attribute__((visibility("default"))) const pyhip_aot_reference* pyhip_aot_reference_entry(void);

#ifdef __cplusplus
}
#endif

#endif /* PYHIP_AOT_REFERENCE_H_ */
