/* The C ABI of pyhip-aot: open a package, bind it to a device, select a kernel, launch it.
 *
 * Every function may be called from any thread. A function that can fail returns a status and,
 * unless `error` is NULL, writes the cause and the remedy there. Nothing here compiles, spawns a
 * process, throws or aborts, and nothing but a miss log is ever written. A child may be forked
 * at any time, and goes on with the handles that it inherits as far as its driver allows.
 *
 * A program built against this header runs with any later library. No struct changes its size
 * but the device options, which carry theirs. The others that may grow have `reserved` words: the
 * library writes zeros there, and a later one may give them a meaning in which zero is "not known".
 * Enums may gain values, so treat any status but PYHIP_AOT_OK as a failure. */
#ifndef PYHIP_AOT_PYHIP_AOT_H_
#define PYHIP_AOT_PYHIP_AOT_H_

#include <stddef.h>
#include <stdint.h>

#define PYHIP_AOT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pyhip_aot_status {
  PYHIP_AOT_OK = 0,
  PYHIP_AOT_INVALID_ARGUMENT = 1, /* an illegal problem, an unknown name, a null pointer */
  PYHIP_AOT_IO_ERROR = 2,
  PYHIP_AOT_DAMAGED_PACKAGE = 3,
  PYHIP_AOT_NEWER_PACKAGE = 4,
  PYHIP_AOT_MISSING_TARGET = 5,
  PYHIP_AOT_MISSING_OP = 6,
  PYHIP_AOT_MISSING_DRIVER = 7, /* no GPU runtime, or no such device */
  PYHIP_AOT_NO_KERNEL = 8,      /* the device's options rule out every kernel that would fit */
  PYHIP_AOT_MISALIGNED = 9,
  PYHIP_AOT_SHORT_WORKSPACE = 10,
  PYHIP_AOT_NEEDS_PRELOAD = 11,
  PYHIP_AOT_DRIVER_ERROR = 12,
  PYHIP_AOT_OUT_OF_MEMORY = 13,
  PYHIP_AOT_INTERNAL_ERROR = 14
} pyhip_aot_status;

typedef struct pyhip_aot_error {
  pyhip_aot_status status;
  char message[1020];
} pyhip_aot_error;

PYHIP_AOT_API const char* pyhip_aot_version(void);

/* ---- Packages ---- */

typedef struct pyhip_aot_package pyhip_aot_package;

/* Reads the file's directory alone, and keeps it open to read the rest at its first use. Close the
 * result with pyhip_aot_close. The file may be renamed over or removed meanwhile. If it is written
 * over, as by `cp`, what was read goes on working, and the rest gives PYHIP_AOT_DAMAGED_PACKAGE. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_open(const char* path, pyhip_aot_package** package,
                                              pyhip_aot_error* error);

/* `data` stays the caller's, and must outlive the package and its devices. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_open_memory(const void* data, size_t bytes,
                                                     pyhip_aot_package** package,
                                                     pyhip_aot_error* error);

/* Makes one package of `count` layers, the lowest first, such as the stock package and then a
 * small one of newly tuned shapes. The nearest row of any layer is selected, and the upper one of
 * two that are as near. The layers may be closed at once; close the result with pyhip_aot_close. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_open_layers(const pyhip_aot_package* const* layers,
                                                     size_t count, pyhip_aot_package** package,
                                                     pyhip_aot_error* error);

/* The package's target number `index`, or NULL past the last. The package owns the string. */
PYHIP_AOT_API const char* pyhip_aot_package_target(const pyhip_aot_package* package, size_t index);

/* Devices opened from the package stay usable. NULL is allowed. */
PYHIP_AOT_API void pyhip_aot_close(pyhip_aot_package* package);

/* ---- Devices ---- */

typedef struct pyhip_aot_device pyhip_aot_device;

typedef enum pyhip_aot_match {
  PYHIP_AOT_MATCH_EXACT = 0,   /* the table has this problem, at this CU count */
  PYHIP_AOT_MATCH_NEAREST = 1, /* a row for a similar problem */
  PYHIP_AOT_MATCH_GENERAL = 2,
  PYHIP_AOT_MATCH_NAMED = 3 /* from pyhip_aot_select_config */
} pyhip_aot_match;

/* Called from inside pyhip_aot_select. `problem` reads "m=3 n=4096 k=4096 dtype=bf16". */
typedef void (*pyhip_aot_miss_callback)(void* user_data, const char* op, const char* problem,
                                        pyhip_aot_match match);

/* Start from PYHIP_AOT_DEVICE_OPTIONS_INIT: later releases add fields at the end, whose default
 * is zero. A library refuses options that set a field which it does not have. */
typedef struct pyhip_aot_device_options {
  size_t struct_size;
  int32_t max_cus;              /* compute units that a kernel may count on; 0 for all */
  int32_t force_general;        /* nonzero: ignore the tables */
  uint64_t max_workspace_bytes; /* kernels that need more are passed over */
  const char* const* banned;    /* names of kernels or configurations never to select */
  size_t banned_count;
  /* Each distinct problem with no exact row is reported once, up to 65536 of them. */
  pyhip_aot_miss_callback on_miss;
  void* user_data;
  const char* miss_log;        /* a file to append them to, for `pyhip-aot db import` */
  uint64_t max_miss_log_bytes; /* 0 for 1 MiB */
  /* Nonzero: no kernel starts before the one ahead of it has ended. For profilers and debuggers. */
  int64_t no_dependent_launch;
} pyhip_aot_device_options;

#define PYHIP_AOT_DEVICE_OPTIONS_INIT \
  {sizeof(pyhip_aot_device_options), 0, 0, UINT64_MAX, NULL, 0, NULL, NULL, NULL, 0, 0}

/* Binds a package to a device: "hip:N", "cuda:N", "sim:gfx950" (the simulator), "target:gfx942"
 * (selection only, with no driver) or NULL for the first GPU. `options` may be NULL, and is copied.
 * If a CUDA green context is current, kernels are chosen for its SMs. Close the result with
 * pyhip_aot_device_close. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_device_open(const pyhip_aot_package* package,
                                                     const char* name,
                                                     const pyhip_aot_device_options* options,
                                                     pyhip_aot_device** device,
                                                     pyhip_aot_error* error);

/* Unloads the device's kernels. Their launches and graphs must have finished, and the contexts
 * that they ran in must still exist. NULL is allowed. */
PYHIP_AOT_API void pyhip_aot_device_close(pyhip_aot_device* device);

/* The package target that serves the device, such as "gfx942". The device owns the string. */
PYHIP_AOT_API const char* pyhip_aot_device_target(const pyhip_aot_device* device);

/* ---- Ops and problems ---- */

typedef struct pyhip_aot_op pyhip_aot_op;

/* The device owns the op. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_find_op(pyhip_aot_device* device, const char* name,
                                                 pyhip_aot_op** op, pyhip_aot_error* error);

#define PYHIP_AOT_MAX_FIELDS 64
#define PYHIP_AOT_MAX_TENSORS 32
#define PYHIP_AOT_UNSET INT64_MIN

/* An op's dimensions, options, strides (in elements), `alignment` (in bytes) and scalars, as
 * `pyhip-aot describe` lists them. A field left PYHIP_AOT_UNSET takes its default. On a hot path,
 * write an integer straight to values[pyhip_aot_field_index(op, "m")]. */
typedef struct pyhip_aot_problem {
  int64_t values[PYHIP_AOT_MAX_FIELDS];
} pyhip_aot_problem;

/* Unsets every field, then sets those in `text`, such as "m=16 n=4096 k=4096 dtype=fp16". `text`
 * may be NULL. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_problem_init(const pyhip_aot_op* op,
                                                      pyhip_aot_problem* problem, const char* text,
                                                      pyhip_aot_error* error);

PYHIP_AOT_API pyhip_aot_status pyhip_aot_problem_set(const pyhip_aot_op* op,
                                                     pyhip_aot_problem* problem, const char* field,
                                                     int64_t value, pyhip_aot_error* error);

/* Sets any field from its spelling: "fp16" for an option, "1e-6" for a scalar. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_problem_set_text(const pyhip_aot_op* op,
                                                          pyhip_aot_problem* problem,
                                                          const char* field, const char* value,
                                                          pyhip_aot_error* error);

/* These give -1 for an unknown name. A field's index holds for this op handle only. */
PYHIP_AOT_API int pyhip_aot_field_index(const pyhip_aot_op* op, const char* field);
PYHIP_AOT_API int pyhip_aot_tensor_index(const pyhip_aot_op* op, const char* tensor);

/* ---- What an op takes, for bindings that serve any op. The device owns every string. ---- */

/* The name of the device's op number `index`, or NULL past the last. */
PYHIP_AOT_API const char* pyhip_aot_op_name(const pyhip_aot_device* device, size_t index);

typedef enum pyhip_aot_field_kind {
  PYHIP_AOT_FIELD_DIM = 0,
  PYHIP_AOT_FIELD_OPTION = 1,
  PYHIP_AOT_FIELD_STRIDE = 2,
  PYHIP_AOT_FIELD_ALIGNMENT = 3,
  PYHIP_AOT_FIELD_SCALAR = 4
} pyhip_aot_field_kind;

typedef struct pyhip_aot_field_info {
  const char* name;
  const char* default_text; /* "" for a dimension that must be given */
  pyhip_aot_field_kind kind;
  uint64_t reserved[8];
} pyhip_aot_field_info;

typedef enum pyhip_aot_access {
  PYHIP_AOT_ACCESS_IN = 0,
  PYHIP_AOT_ACCESS_OUT = 1,
  PYHIP_AOT_ACCESS_IN_OUT = 2
} pyhip_aot_access;

#define PYHIP_AOT_MAX_RANK 6

typedef struct pyhip_aot_tensor_info {
  const char* name;
  const char* dtype_text; /* as the manifest has it: a dtype, an option or an expression */
  pyhip_aot_access access;
  int32_t optional;    /* nonzero: its pointer may be NULL */
  int32_t conditional; /* nonzero: only some problems have it */
  int32_t rank;
  int32_t stride_fields[PYHIP_AOT_MAX_RANK]; /* the field that sets each stride; -1 for none */
  uint64_t reserved[8];
} pyhip_aot_tensor_info;

/* These give 0, and write nothing, past the last field or tensor. */
PYHIP_AOT_API int pyhip_aot_describe_field(const pyhip_aot_op* op, size_t index,
                                           pyhip_aot_field_info* info);
PYHIP_AOT_API int pyhip_aot_describe_tensor(const pyhip_aot_op* op, size_t index,
                                            pyhip_aot_tensor_info* info);

typedef struct pyhip_aot_choice_info {
  char text[128];
} pyhip_aot_choice_info;

/* An option's values, the default first. Gives 0, and writes nothing, past the last. */
PYHIP_AOT_API int pyhip_aot_describe_choice(const pyhip_aot_op* op, size_t field, size_t index,
                                            pyhip_aot_choice_info* info);

/* The manifest's words for the op, a tensor and one of its extents; NULL past the last. */
PYHIP_AOT_API const char* pyhip_aot_op_summary(const pyhip_aot_op* op);
PYHIP_AOT_API const char* pyhip_aot_tensor_summary(const pyhip_aot_op* op, size_t tensor);
PYHIP_AOT_API const char* pyhip_aot_extent_text(const pyhip_aot_op* op, size_t tensor, size_t axis);

typedef struct pyhip_aot_layout {
  const char* dtype; /* "bf16", "fp16", "f32", "e4m3fn", "e4m3fnuz", "u8", "i8", "i32" or "i64" */
  int32_t present;   /* zero if this problem has no such tensor */
  int64_t shape[PYHIP_AOT_MAX_RANK];
  int64_t strides[PYHIP_AOT_MAX_RANK]; /* in elements */
  uint64_t reserved[8];
} pyhip_aot_layout;

/* Writes what `problem` expects of the op's first `count` tensors. The problem may be incomplete
 * or illegal: what cannot be worked out is PYHIP_AOT_UNSET, or "" for a dtype. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_tensor_layouts(const pyhip_aot_op* op,
                                                        const pyhip_aot_problem* problem,
                                                        pyhip_aot_layout* layouts, size_t count,
                                                        pyhip_aot_error* error);

/* ---- Selecting and launching ---- */

/* Plain data: copy it, and launch it from any thread, for as long as its device is open. */
typedef struct pyhip_aot_selection {
  const char* kernel; /* the kernel that does most of the work */
  const char* config; /* the variant with all its parameters */
  const char* source; /* the row's "measured", "reported" or "model"; "" if no row was used */
  uint64_t workspace_bytes;
  pyhip_aot_match match;
  uint64_t reserved[4];
  int64_t internal[PYHIP_AOT_MAX_FIELDS + 16];
} pyhip_aot_selection;

/* Takes no lock and, unless it reports a miss, allocates nothing. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_select(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                                pyhip_aot_selection* selection,
                                                pyhip_aot_error* error);

/* How many calls of pyhip_aot_select on this op handle have ended in `match`. */
PYHIP_AOT_API uint64_t pyhip_aot_selection_count(const pyhip_aot_op* op, pyhip_aot_match match);

/* Selects the named configuration, or says which of its requirements the problem breaks. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_select_config(pyhip_aot_op* op,
                                                       const pyhip_aot_problem* problem,
                                                       const char* config,
                                                       pyhip_aot_selection* selection,
                                                       pyhip_aot_error* error);

/* Enqueues the op on `stream` (a hipStream_t or cudaStream_t; NULL for the default one).
 * `tensors` holds device pointers in the op's order; those past `tensor_count` are absent.
 * `workspace` is device scratch, 16-byte aligned, that may hold anything and serves one launch at
 * a time. Once its kernels are loaded a launch takes no lock, allocates nothing and never
 * synchronises, and may be captured in a graph. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_launch(const pyhip_aot_selection* selection,
                                                const void* const* tensors, size_t tensor_count,
                                                void* workspace, uint64_t workspace_bytes,
                                                void* stream, pyhip_aot_error* error);

/* The next two cover `problem` with its dimension `dim` at every legal value from `first` to
 * `last` (at most 2^22 values), or `problem` alone if `dim` is NULL. */

/* Loads the kernels now, so that no later launch in the current context has to. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_preload(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                                 const char* dim, int64_t first, int64_t last,
                                                 pyhip_aot_error* error);

PYHIP_AOT_API pyhip_aot_status pyhip_aot_max_workspace(pyhip_aot_op* op,
                                                       const pyhip_aot_problem* problem,
                                                       const char* dim, int64_t first, int64_t last,
                                                       uint64_t* bytes, pyhip_aot_error* error);

#ifdef __cplusplus
}
#endif

#endif /* PYHIP_AOT_PYHIP_AOT_H_ */
