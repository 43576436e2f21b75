/* Operators: what a name means. The built-in ones and a plugin's own come through this table. */
#ifndef OPDOCK_ABI_OPERATOR_H
#define OPDOCK_ABI_OPERATOR_H

#include <opdock/abi/kernel.h>

/* What a rule answers with. The host owns it and copies what it is given; use it on the calling
 * thread only. Dtypes follow from the schema, so a rule deals in shapes. */
typedef struct od_inference od_inference;
struct od_inference {
  uint32_t struct_size;
  /* Gives an output's shape as kernels see it. `strides` is a dense layout to prefer, or NULL. */
  od_status* (*set_output)(od_inference* self, uint32_t index, uint32_t rank, const int64_t* shape,
                           const int64_t* strides);
  /* After `set_output`: the shape that the caller sees instead, differing only in extents of 1. */
  od_status* (*set_result_shape)(od_inference* self, uint32_t index, uint32_t rank,
                                 const int64_t* shape);
  /* For an operator of kind `view`: the result shares the first argument's memory, and starts
   * `offset` elements after it. */
  od_status* (*set_view)(od_inference* self, uint32_t rank, const int64_t* shape,
                         const int64_t* strides, int64_t offset);
  /* Shows an input to kernels with another shape and strides, as broadcasting does. */
  od_status* (*view_input)(od_inference* self, const od_operand* input, uint32_t rank,
                           const int64_t* shape, const int64_t* strides);
  /* Replaces an argument that is no tensor, so that kernels meet only its plainest form. */
  od_status* (*set_argument)(od_inference* self, uint32_t index, const od_value* value);
};

/* Takes the calls of a decomposition. The host owns it, and the operands that it hands out, until
 * `decompose` returns; use it on the calling thread only. Calls run in the order given. */
typedef struct od_builder od_builder;
struct od_builder {
  uint32_t struct_size;
  /* Adds a call; a number may stand for a tensor. Each NULL in `results` is replaced by the
   * result. Any other entry is written to, and must come from `allocate` or be a view of such. */
  od_status* (*emit)(od_builder* self, const char* operator_name, const od_value* args,
                     uint32_t arg_count, const od_operand** results, uint32_t result_count);
  /* A row-major tensor of garbage, for later calls to fill. */
  od_status* (*allocate)(od_builder* self, od_dtype dtype, uint32_t rank, const int64_t* shape,
                         const od_operand** result);
  /* Names an output, in the shape that kernels see. The host casts it to the output's dtype. */
  od_status* (*set_output)(od_builder* self, uint32_t index, const od_operand* value);

  /* Since ABI 1.1. */

  /* The calls from here to `end_loop` are emitted once and run `rounds` times, at least once. Loops
   * do not nest. What passes from round to round is a tensor from `allocate` that they write to. */
  od_status* (*begin_loop)(od_builder* self, int64_t rounds);
  /* Within a loop, and valid until its end: the view of `sequence` at each round's index on the
   * first axis, whose extent must be `rounds`. With `backwards`, the first round has the last row.
   */
  od_status* (*loop_row)(od_builder* self, const od_operand* sequence, uint32_t backwards,
                         const od_operand** row);
  od_status* (*end_loop)(od_builder* self);
  /* A view, in the shape of `whole`, of a part of each element: part 0 is its first bytes. `dtype`
   * is no larger than that of `whole`, and neither is bool. */
  od_status* (*view_part)(od_builder* self, const od_operand* whole, od_dtype dtype, uint32_t part,
                          const od_operand** result);
};

/* The plugin owns it, for as long as the process lives. Neither function sees data or a device,
 * and each must give the same answer whenever it is given the same call. */
typedef struct od_operator_def {
  uint32_t struct_size;
  uint32_t schema_format; /* The `version` of the schema file that the entry comes from. */
  const char* schema;     /* One entry, as JSON. A plugin names its operators `domain::name`. */
  /* For the rule `custom`; else NULL. `call` has no outputs yet. A view's rule may decline, and is
   * then shown a row-major copy of its input. */
  od_status* (*infer)(const od_invocation* call, od_inference* inference);
  /* For the kind `composite`; else NULL. Sees what a kernel would. It may decline. */
  od_status* (*decompose)(const od_invocation* call, od_builder* builder);
} od_operator_def;

#endif
