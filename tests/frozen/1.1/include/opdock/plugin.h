/* The plugin contract. Start with the notes in abi/types.h.
 *
 * A plugin is a shared library named opdock-NAME.so (.dll on Windows), and NAME is the kind of its
 * devices. It exports `opdock_plugin` alone, links nothing of opdock's, and is never unloaded. */
#ifndef OPDOCK_PLUGIN_H
#define OPDOCK_PLUGIN_H

#include <opdock/abi/kernel.h>
#include <opdock/abi/operator.h>
#include <opdock/abi/streams.h>

/* The services of the host. It lives as long as the process. Its first three fields stay where
 * they are in every version, major ones too. */
typedef struct od_host {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;

  /* Copies the message. Never returns NULL. */
  od_status* (*make_status)(od_code code, const char* message);
  od_code (*status_code)(const od_status* status);
  /* Valid until the status is freed. */
  const char* (*status_message)(const od_status* status);
  void (*status_free)(od_status* status);

  /* Passes a line to the application's log handler. A plugin prints nothing itself. */
  void (*log)(od_log_level level, const char* message);
  /* Host threads that work outside a kernel may use. A kernel has od_invocation.threads. */
  uint32_t (*thread_budget)(void);
  /* A named range in the application's trace. Ranges nest, and end on the thread that began them.
   */
  void (*trace_begin)(const char* name);
  void (*trace_end)(void);
} od_host;

typedef uint32_t od_device_class;
enum {
  OD_CLASS_CPU = 1,
  OD_CLASS_GPU = 2,
  OD_CLASS_ACCELERATOR = 3,
  OD_CLASS_SIMULATOR = 4, /* Never chosen by `auto`. */
  OD_CLASS_REFERENCE = 5  /* Never chosen by `auto`. */
};

/* Flags of a device. */
enum {
  /* An od_memory is a host address, and any host address will do as one. */
  OD_DEVICE_HOST_MEMORY = 1
};

/* Since ABI 1.1. The dtypes whose denormals a device may read as zero, and write as zero, where it
 * computes. */
enum { OD_FLUSH_DENORMALS_F32 = 1 /* And bf16. */, OD_FLUSH_DENORMALS_F16 = 2 };

/* Since ABI 1.1. A setting of one device. The plugin owns it, for as long as the process lives. */
typedef struct od_device_option {
  uint32_t struct_size;
  const char* name;
  const char* description; /* For people: what it does, its values and its default. */
} od_device_option;

/* The plugin owns it, for as long as the process lives. Only `set_option` may change it. */
typedef struct od_device_info {
  uint32_t struct_size;
  od_device_class device_class;
  uint32_t flags;
  /* `auto` takes the highest. The bundled cpu backend has 10; a discrete GPU should have 100. */
  int32_t priority;
  od_device_handle handle;
  const char* description;    /* The hardware, for people. May be NULL. */
  const char* driver_version; /* May be NULL. */
  uint64_t alignment;         /* Of every allocation, in bytes: a power of two, 8 or more. */
  uint64_t max_allocation;    /* In bytes; 0 for no known limit. */
  uint64_t total_memory;      /* In bytes; 0 if unknown. */

  /* Since ABI 1.1. */

  /* The dtypes that it computes in, with f32 and i32 among them. The conformance kit awards its
   * levels over these. None stands for all. */
  const od_dtype* dtypes;
  uint32_t dtype_count;

  /* Its precision, to which the kit holds it. Zero in a field means that of the schema. */

  /* Matrix products and convolutions, but those of f64, may round each factor to the nearest number
   * of so many significant bits: 8 for bf16, 11 for TF32. Hardware that truncates has one less. */
  uint32_t product_bits;
  /* The error of exp, log, sqrt, erf, tanh, sin, cos, atan2 and pow in f32, in epsilons. */
  uint32_t function_ulps;
  uint32_t flush_denormals; /* OD_FLUSH_DENORMALS_ flags. */

  /* Kernels that only this device has. They are tried before those of the plugin. */
  const od_kernel* const* kernels;
  const od_device_option* const* options;
  uint32_t kernel_count;
  uint32_t option_count;
  uint32_t pci_vendor; /* Both 0 if unknown. */
  uint32_t pci_device;
} od_device_info;

/* The plugin owns it, for as long as the process lives. Its first four fields stay where they are
 * in every version, major ones too. OD_PLUGIN_HEADER fills them in. */
typedef struct od_plugin {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;        /* The version that the plugin was built with. */
  uint32_t oldest_abi_minor; /* The oldest host of that major version that it can work with. */
  const char* version;       /* The plugin's own, for people. May be NULL. */

  /* The five functions of a backend. A plugin that only brings operators leaves them NULL. */

  /* Called once, before any other. A failure says why there are no devices, and what to do. */
  od_status* (*list_devices)(const od_device_info* const** devices, uint32_t* count);
  /* `bytes` is never 0. Return OD_OUT_OF_MEMORY to have the host empty its cache and try again.
   * The host owns the memory until it calls `free`, when no queued work uses it any more. */
  od_status* (*allocate)(od_device_handle device, uint64_t bytes, od_memory* memory);
  void (*free)(od_device_handle device, od_memory memory);
  /* Both copies follow the earlier work of `stream`, and take any offset and any size but 0.
   * `copy_in` returns once `source` may be reused; `copy_out` once the bytes have arrived. */
  od_status* (*copy_in)(od_device_handle device, od_stream_handle stream, od_memory target,
                        uint64_t offset, const void* source, uint64_t bytes);
  od_status* (*copy_out)(od_device_handle device, od_stream_handle stream, void* target,
                         od_memory source, uint64_t offset, uint64_t bytes);

  /* The rest is optional. */

  /* The sized struct of the named extension, owned by the plugin; NULL for an unknown name. */
  const void* (*extension)(const char* name);
  /* Several kernels for one operator are tried in this order. */
  const od_kernel* const* kernels;
  const od_operator_def* const* operators;
  uint32_t kernel_count;
  uint32_t operator_count;

  /* Since ABI 1.1. */

  /* What the state of a prepared kernel or region holds at most, unless its `prepare` says more in
   * od_preparation.prepared_bytes. 0 if unknown. */
  uint64_t prepared_bytes;
  /* Required if a device lists options; `name` is one of them. It comes before every other call on
   * that device but `query_free_bytes`. It may change the device's od_device_info, except for
   * `handle`, `flags` and `options`. A bad value is OD_INVALID_ARGUMENT, with the good ones in the
   * message. */
  od_status* (*set_option)(od_device_handle device, const char* name, const char* value);
  /* How many bytes `allocate` could still give. Without it, the host takes what it has allocated
   * off `total_memory`, and so misses what other programs hold. */
  od_status* (*query_free_bytes)(od_device_handle device, uint64_t* bytes);
} od_plugin;

/* Opens the initialiser of an od_plugin: `{OD_PLUGIN_HEADER, .list_devices = ...}`. */
#define OD_PLUGIN_HEADER                                                                  \
  .struct_size = sizeof(od_plugin), .abi_major = OD_ABI_MAJOR, .abi_minor = OD_ABI_MINOR, \
  .oldest_abi_minor = OD_PLUGIN_OLDEST_ABI_MINOR

/* Define it lower to load on older hosts, and test newer fields with OD_HAS_FIELD. */
#ifndef OD_PLUGIN_OLDEST_ABI_MINOR
#define OD_PLUGIN_OLDEST_ABI_MINOR OD_ABI_MINOR
#endif

#ifdef __cplusplus
#define OD_PLUGIN_LINKAGE extern "C"
#else
#define OD_PLUGIN_LINKAGE
#endif
#ifdef _WIN32
#define OD_PLUGIN_EXPORT OD_PLUGIN_LINKAGE __declspec(dllexport)
#else
#define OD_PLUGIN_EXPORT OD_PLUGIN_LINKAGE __attribute__((visibility("default")))
#endif

/* The one export: `OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host)`.
 * Called once. It should keep `host` and return its table, and no more: the host has yet to
 * compare versions. Work that can fail belongs in `list_devices`. */
typedef const od_plugin* od_plugin_entry(const od_host* host);
#define OD_PLUGIN_ENTRY_NAME "opdock_plugin"

#endif
