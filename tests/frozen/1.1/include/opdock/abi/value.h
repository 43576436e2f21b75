/* The boxed argument that typed calls, calls by name, plans and kernels all share. */
#ifndef OPDOCK_ABI_VALUE_H
#define OPDOCK_ABI_VALUE_H

#include <opdock/abi/types.h>

/* An application's tensor. Plugins never meet one: they get operands. */
typedef struct od_tensor od_tensor;

typedef uint32_t od_value_kind;
enum {
  OD_VALUE_NONE = 0, /* From a caller: "use the default". To a kernel: an absent optional tensor. */
  OD_VALUE_BOOL = 1,
  OD_VALUE_INT = 2, /* Also an axis, and the position of an enum's choice. */
  OD_VALUE_FLOAT = 3,
  OD_VALUE_DTYPE = 4,
  OD_VALUE_STRING = 5, /* A caller may also name an enum's choice. */
  OD_VALUE_INTS = 6,
  OD_VALUE_FLOATS = 7,
  OD_VALUE_TENSOR = 8,
  OD_VALUE_TENSORS = 9,
  OD_VALUE_OPERAND = 10,
  OD_VALUE_OPERANDS = 11
};

/* Borrows whatever it points to. This is the one struct without a size: it is 16 bytes for good,
 * so that arguments form a plain array, and it grows by new kinds. */
typedef struct od_value {
  od_value_kind kind;
  uint32_t count; /* A list's length; else 0. */
  union {
    int64_t integer; /* BOOL and INT. */
    double real;
    od_dtype dtype;
    const char* string;
    const int64_t* ints;
    const double* floats;
    od_tensor* tensor;
    od_tensor* const* tensors;
    const od_operand* operand;
    const od_operand* const* operands;
  } as;
} od_value;

static inline od_value od_box_kind(od_value_kind kind, uint32_t count) {
  od_value boxed;
  boxed.kind = kind;
  boxed.count = count;
  boxed.as.integer = 0;
  return boxed;
}

static inline od_value od_box_none(void) { return od_box_kind(OD_VALUE_NONE, 0); }

static inline od_value od_box_bool(int32_t truth) {
  od_value boxed = od_box_kind(OD_VALUE_BOOL, 0);
  boxed.as.integer = truth != 0;
  return boxed;
}

static inline od_value od_box_int(int64_t integer) {
  od_value boxed = od_box_kind(OD_VALUE_INT, 0);
  boxed.as.integer = integer;
  return boxed;
}

static inline od_value od_box_float(double real) {
  od_value boxed = od_box_kind(OD_VALUE_FLOAT, 0);
  boxed.as.real = real;
  return boxed;
}

static inline od_value od_box_dtype(od_dtype dtype) {
  od_value boxed = od_box_kind(OD_VALUE_DTYPE, 0);
  boxed.as.dtype = dtype;
  return boxed;
}

static inline od_value od_box_string(const char* string) {
  od_value boxed = od_box_kind(string ? OD_VALUE_STRING : OD_VALUE_NONE, 0);
  boxed.as.string = string;
  return boxed;
}

static inline od_value od_box_ints(const int64_t* ints, uint32_t count) {
  od_value boxed = od_box_kind(OD_VALUE_INTS, count);
  boxed.as.ints = ints;
  return boxed;
}

static inline od_value od_box_floats(const double* floats, uint32_t count) {
  od_value boxed = od_box_kind(OD_VALUE_FLOATS, count);
  boxed.as.floats = floats;
  return boxed;
}

static inline od_value od_box_tensor(od_tensor* tensor) {
  od_value boxed = od_box_kind(tensor ? OD_VALUE_TENSOR : OD_VALUE_NONE, 0);
  boxed.as.tensor = tensor;
  return boxed;
}

static inline od_value od_box_tensors(od_tensor* const* tensors, uint32_t count) {
  od_value boxed = od_box_kind(OD_VALUE_TENSORS, count);
  boxed.as.tensors = tensors;
  return boxed;
}

static inline od_value od_box_operand(const od_operand* operand) {
  od_value boxed = od_box_kind(operand ? OD_VALUE_OPERAND : OD_VALUE_NONE, 0);
  boxed.as.operand = operand;
  return boxed;
}

static inline od_value od_box_operands(const od_operand* const* operands, uint32_t count) {
  od_value boxed = od_box_kind(OD_VALUE_OPERANDS, count);
  boxed.as.operands = operands;
  return boxed;
}

#endif
