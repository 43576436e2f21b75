/* Operators, the one boxed call, and the explanation of its route. */
#ifndef OPDOCK_C_CALL_H
#define OPDOCK_C_CALL_H

#include <opdock/c/settings.h>
#include <opdock/c/tensor.h>

/* Lives as long as the process. So do its strings. */
typedef struct od_operator od_operator;
typedef struct od_explanation od_explanation;

/* A name with a domain, `domain::name`, loads every plugin if no loaded one has it. */
OD_API od_status* od_operator_find(const char* name, const od_operator** op);
/* The same, unless `*cache` is set already. Threads may share one cache, which starts as NULL. */
OD_API od_status* od_operator_find_once(const char* name, const od_operator** cache);
/* The built-in operators and those of loaded plugins. Writes at most `capacity`, sorted by name,
 * and sets `count` to the number there are. */
OD_API od_status* od_operator_list(const od_operator** ops, uint32_t capacity, uint32_t* count);
OD_API const char* od_operator_name(const od_operator* op);
/* Its schema entry, as JSON. */
OD_API const char* od_operator_schema(const od_operator* op);
OD_API uint32_t od_operator_output_count(const od_operator* op);

/* Runs an operator, or records it if an argument is a placeholder.
 *
 * `args` are in the schema's order; those left out, or boxed as none, take their defaults. A number
 * may stand for a tensor. `device` may be NULL: it is that of the tensors, or else the default.
 * Each NULL in `results` is replaced by a new tensor. Any other entry is written to; it must have
 * the result's dtype and shape, and may overlap the inputs. */
OD_API od_status* od_call(const od_operator* op, od_device* device, const od_value* args,
                          uint32_t arg_count, od_tensor** results, uint32_t result_count);

/* Since ABI 1.1. The same, with settings for this call alone. */
OD_API od_status* od_call_with(const od_settings* settings, const od_operator* op,
                               od_device* device, const od_value* args, uint32_t arg_count,
                               od_tensor** results, uint32_t result_count);

/* Sees a call as `prepare` does; it is valid until this returns. Its status is passed on. */
typedef od_status* od_call_visitor(void* context, const od_invocation* signature);
/* For tools that call kernels themselves: checks a call, and shows it as the operator's rule leaves
 * it for kernels. Each input starts where its tensor does, and outputs have their preferred
 * layouts. Numbers and tensors that would have to be converted are refused. */
OD_API od_status* od_call_inspect(const od_operator* op, const od_value* args, uint32_t arg_count,
                                  od_call_visitor* visitor, void* context);

typedef uint32_t od_route;
enum {
  OD_ROUTE_NONE = 0,          /* Nothing to compute: a view, or no elements. */
  OD_ROUTE_KERNEL = 1,        /* The device's own kernel. */
  OD_ROUTE_ADAPTED = 2,       /* That kernel, after a copy to a layout or a wider dtype. */
  OD_ROUTE_DECOMPOSITION = 3, /* Other operators, on the device. */
  OD_ROUTE_HOST = 4,          /* The host, with copies both ways. */
  OD_ROUTE_REGION = 5 /* With other calls of a plan, in a kernel that the device compiled. */
};
/* "none", "kernel", "adapted", "decomposition", "host" or "region". Never freed. */
OD_API const char* od_route_name(od_route route);

/* How one call is run. Valid while its explanation is. No string is NULL. */
typedef struct od_decision {
  uint32_t struct_size;
  od_route route;
  uint32_t depth; /* 0 for a caller's call; more for those that serve the one before them. */
  const char* operator_name;
  const char* label;     /* From od_recorder_label. */
  const char* signature; /* "f32[2, 3], f32[3] -> f32[2, 3]" */
  const char* device;    /* Where it runs. */
  const char* reasons;   /* Why each earlier route was passed over, one on a line. */
  uint64_t bytes_moved;  /* By copies, casts and transfers that the route added. */
  od_dtype dtype;        /* Since ABI 1.1. The operator's type T, after promotion. */
  uint32_t reserved;     /* 0. It fills what would be padding: see Note [Sized structs]. */
} od_decision;

/* Decides as od_call would, whatever the fallback policy, and runs nothing. `results` may be NULL.
 * The explanation is the caller's to destroy. */
OD_API od_status* od_call_explain(const od_operator* op, od_device* device, const od_value* args,
                                  uint32_t arg_count, od_tensor* const* results,
                                  uint32_t result_count, od_explanation** explanation);
OD_API uint32_t od_explanation_count(const od_explanation* explanation);
/* NULL past the end. */
OD_API const od_decision* od_explanation_at(const od_explanation* explanation, uint32_t index);
/* A table for people. Valid while the explanation is. */
OD_API const char* od_explanation_text(const od_explanation* explanation);
OD_API void od_explanation_destroy(od_explanation* explanation);

#endif
