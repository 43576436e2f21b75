/* Plugins, their devices, and streams. */
#ifndef OPDOCK_C_DEVICE_H
#define OPDOCK_C_DEVICE_H

#include <opdock/c/status.h>
#include <opdock/plugin.h>

/* Lives as long as the process, as a group and its members do. There is one for each device, so
 * pointers can be compared. */
typedef struct od_device od_device;
typedef struct od_stream od_stream;
typedef struct od_event od_event;

/* A plugin file that the search found. Lives as long as the process. */
typedef struct od_plugin_file {
  uint32_t struct_size;
  const char* name; /* "cpu" for opdock-cpu.so. */
  const char* path;
} od_plugin_file;

/* What came of loading a plugin. Lives as long as the process. */
typedef struct od_plugin_report {
  uint32_t struct_size;
  uint32_t device_count;
  od_device* const* devices;
  const char* version; /* NULL if unknown. */
  const char* problem; /* Why it is disabled, did not load or has no devices; else NULL. */
  /* For tools that test it: its table, with every field of this version. NULL after a problem. */
  const od_plugin* table;
} od_plugin_report;

/* Adds a folder to search, after those added before and ahead of OPDOCK_PLUGIN_PATH and of
 * `opdock/` beside this library. The first file of a name wins; a loaded plugin stays. */
OD_API od_status* od_plugin_add_folder(const char* folder);
/* Makes this file the plugin of its name, ahead of every folder, and loads nothing. Fails if it is
 * not named opdock-NAME.so (.dll on Windows), or if another of that name is loaded. */
OD_API od_status* od_plugin_add_file(const char* path, const od_plugin_file** file);
/* Searches without loading anything. Writes at most `capacity` files, sorted by name, and sets
 * `count` to the number found. */
OD_API od_status* od_plugin_list(const od_plugin_file** files, uint32_t capacity, uint32_t* count);
/* Loads a plugin, unless that was tried before. Fails only if there is no such file. */
OD_API od_status* od_plugin_load(const char* name, const od_plugin_report** report);
/* Since ABI 1.1. Loads every plugin, as "auto" does. One that crashes or hangs while it loads is
 * left out: its report has the problem, and the log a warning. */
OD_API od_status* od_plugin_load_all(void);

/* `choice` is "cpu", "cuda:1", a list of preferences such as "cuda,hip,cpu", or "auto": the best
 * device present. NULL or "" means OPDOCK_DEVICE, or "auto" if that is not set.
 *
 * Since ABI 1.1, "npu:0+npu:1+cpu" is a group. Its plans and models use its members in that order,
 * as far as they need to. For all else, their results included, it stands for its first member. */
OD_API od_status* od_device_open(const char* choice, od_device** device);
/* Since ABI 1.1. The members of a group, or else the device itself. Writes at most `capacity`, and
 * sets `count` to the number there are. */
OD_API od_status* od_device_members(od_device* device, od_device** members, uint32_t capacity,
                                    uint32_t* count);
/* Since ABI 1.1. Sets one of od_device_info.options, for the process; in a group, on each member
 * that has it. Once a device is in use, only the value that it was given before is accepted.
 * Repeating that changes nothing, so other threads may go on using the device. While a value is
 * being changed, they must leave the device and its options alone. */
OD_API od_status* od_device_set_option(od_device* device, const char* name, const char* value);
/* The device that stands for the host beside `device`: itself or one of its members, if that works
 * in host memory without streams; else the best one that does. `device` may be NULL. */
OD_API od_status* od_device_host(od_device* device, od_device** host);
/* "cpu" for a plugin's only device, else such as "cuda:1". Never freed. */
OD_API const char* od_device_name(const od_device* device);
/* Never freed. It has every field of this version, and no NULL strings. */
OD_API const od_device_info* od_device_describe(const od_device* device);
/* Waits for all streams of the device, and reports a fault that one of them recorded. */
OD_API od_status* od_device_synchronize(od_device* device);
/* Returns unused memory to the device, and forgets how this thread's calls on it were prepared.
 * What other threads have cached stays: a few small blocks, and their own prepared calls. */
OD_API od_status* od_device_release_cache(od_device* device);

/* Since ABI 1.1. */
#define OD_UNKNOWN_BYTES UINT64_MAX

typedef struct od_memory_usage {
  uint32_t struct_size;    /* Set by the caller. */
  uint64_t reserved_bytes; /* Taken from the device: in use, or cached. */
  uint64_t allocations;    /* How often the plugin has been asked for memory. */
  uint64_t free_bytes;     /* Since ABI 1.1. What the device has left, or OD_UNKNOWN_BYTES. */
} od_memory_usage;
OD_API od_status* od_device_memory_usage(const od_device* device, od_memory_usage* usage);

/* Calls go to the calling thread's current stream for their device. The runtime orders work on a
 * tensor across streams by itself; events are for any further order. On a device without the
 * streams extension these functions succeed, and all work is done when its call returns. */
OD_API od_status* od_stream_create(od_device* device, od_stream** stream);
/* A stream that is still current on some thread lives on until it is replaced there. */
OD_API void od_stream_destroy(od_stream* stream);
/* NULL restores the device's default stream. */
OD_API od_status* od_stream_set_current(od_device* device, od_stream* stream);
/* A new handle to it, which is the caller's to destroy. */
OD_API od_status* od_stream_get_current(od_device* device, od_stream** stream);
OD_API od_status* od_stream_synchronize(od_stream* stream);
/* The event completes with the work queued on `stream` so far. */
OD_API od_status* od_stream_record(od_stream* stream, od_event** event);
/* Holds back later work on `stream` until an event of the same device completes. */
OD_API od_status* od_stream_wait(od_stream* stream, const od_event* event);
OD_API od_status* od_event_query(const od_event* event, uint32_t* done);
OD_API void od_event_destroy(od_event* event);

#endif
