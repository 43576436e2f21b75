/* The vocabulary of every opdock binary boundary: versions, statuses, dtypes and operands.
 *
 * Note [Versions]
 * The ABI has a major and a minor version. A minor version only appends: fields at the end of a
 * struct, constants, functions, extensions. Anything else needs a new major version. So expect
 * values that you do not know: any other code is a failure, and other flags can be ignored.
 *
 * Note [Sized structs]
 * A struct starts with `struct_size`, which its writer sets to sizeof as it was compiled. A reader
 * accepts any size that covers the fields it needs (OD_HAS_FIELD) and ignores the rest, so either
 * side may be the newer one. Zero in an appended field means what its absence meant. Arrays of
 * such structs hold pointers. A field is never appended in the padding at a struct's end, which an
 * older writer's size covers.
 *
 * Note [Lifetimes]
 * Unless a comment says otherwise, a pointer passed to a function is borrowed until that function
 * returns, a string is UTF-8 and ends with a zero byte, and a function may be called from any
 * thread, by several at once. No exception crosses a boundary. */
#ifndef OPDOCK_ABI_TYPES_H
#define OPDOCK_ABI_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define OD_ABI_MAJOR 1
#define OD_ABI_MINOR 1

/* The size of a struct that ends with `field`, and whether the one at `pointer` reaches that far.
 */
#define OD_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type*)0)->field))
#define OD_HAS_FIELD(type, pointer, field) ((pointer)->struct_size >= OD_SIZE_THROUGH(type, field))

/* The outcome of a call: NULL for success, else a code and a message. Only the host makes and
 * frees statuses. Whoever receives one owns it, and must return it onwards or free it. */
typedef struct od_status od_status;

typedef uint32_t od_code;
enum {
  OD_OK = 0,
  OD_INVALID_ARGUMENT = 1, /* The caller asked for something that makes no sense. */
  OD_NOT_FOUND = 2,        /* No such operator, device, plugin or file. */
  OD_UNSUPPORTED = 3,      /* A sensible request that cannot be served here. */
  OD_DECLINED = 4,         /* "Try another way": no failure. Never reaches an application. */
  OD_OUT_OF_MEMORY = 5,
  OD_OUT_OF_RANGE = 6, /* An index in a tensor's data is outside its axis. */
  OD_DEVICE_ERROR = 7, /* The driver or the hardware failed. */
  OD_INVALID_FILE = 8,
  OD_INTERNAL = 9, /* A bug in opdock or in a plugin. */
  OD_CANCELLED = 10,
  OD_OVER_LIMIT = 11 /* More work than the thread is allowed. */
};

typedef uint32_t od_log_level;
enum { OD_LOG_DEBUG = 0, OD_LOG_INFO = 1, OD_LOG_WARNING = 2 };

/* An element type: a code (numbered as in DLPack) and a width in bits. 0 is no type. */
typedef uint32_t od_dtype;
#define OD_DTYPE(code, bits) (((code) << 16) | (bits))
#define OD_DTYPE_CODE(dtype) ((dtype) >> 16)
#define OD_DTYPE_BITS(dtype) ((dtype) & 0xffff)
enum { OD_CODE_INT = 0, OD_CODE_UINT = 1, OD_CODE_FLOAT = 2, OD_CODE_BFLOAT = 4, OD_CODE_BOOL = 6 };
enum {
  OD_BOOL = OD_DTYPE(OD_CODE_BOOL, 8), /* One byte, holding 0 or 1. */
  OD_I8 = OD_DTYPE(OD_CODE_INT, 8),
  OD_I16 = OD_DTYPE(OD_CODE_INT, 16),
  OD_I32 = OD_DTYPE(OD_CODE_INT, 32),
  OD_I64 = OD_DTYPE(OD_CODE_INT, 64),
  OD_U8 = OD_DTYPE(OD_CODE_UINT, 8),
  OD_U16 = OD_DTYPE(OD_CODE_UINT, 16),
  OD_U32 = OD_DTYPE(OD_CODE_UINT, 32),
  OD_U64 = OD_DTYPE(OD_CODE_UINT, 64),
  OD_F16 = OD_DTYPE(OD_CODE_FLOAT, 16),
  OD_BF16 = OD_DTYPE(OD_CODE_BFLOAT, 16),
  OD_F32 = OD_DTYPE(OD_CODE_FLOAT, 32),
  OD_F64 = OD_DTYPE(OD_CODE_FLOAT, 64)
};

/* A plugin's own handles. The host stores and compares them, and never looks inside. */
typedef void* od_device_handle;
typedef void* od_stream_handle;
typedef void* od_event_handle;

/* One allocation on a device. A place in it is this handle plus a byte offset. Only on a device
 * with OD_DEVICE_HOST_MEMORY is the handle an address. */
typedef void* od_memory;

/* Flags of an operand. */
enum {
  OD_OPERAND_CONSTANT = 1, /* The same values in every run, so a kernel may ask to pack it. */
  OD_OPERAND_PACKED = 2,   /* `memory` holds the packed copy; `strides` describe the original. */
  /* Since ABI 1.1. A constant that a kernel with OD_KERNEL_UNALIGNED reads where it lies, as an
   * embedding table is. A packed copy for another call would hold it a second time. */
  OD_OPERAND_TABLE = 4
};

/* An extent that depends on the data. See od_invocation.allocate_output. */
#define OD_DYNAMIC (-1)

/* A tensor as a kernel sees it. Element (i, j, ...) starts at byte
 * offset + (i * strides[0] + j * strides[1] + ...) * element size of `memory`. */
typedef struct od_operand {
  uint32_t struct_size;
  od_dtype dtype;
  uint32_t flags;
  uint32_t rank;
  const int64_t* shape;   /* `rank` extents, each 0 or more. */
  const int64_t* strides; /* `rank` steps in elements, each 0 or more; any value on extents of 1. */
  od_memory memory;       /* NULL before a kernel runs; may be NULL if there are no elements. */
  uint64_t offset;        /* In bytes. */
  uint64_t alignment;     /* A power of two, in bytes, that divides the first element's address. */
} od_operand;

#endif
