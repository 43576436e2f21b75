/* Versions, the log, the trace, and the settings of the process and of each thread. */
#ifndef OPDOCK_C_SETTINGS_H
#define OPDOCK_C_SETTINGS_H

#include <opdock/c/status.h>

/* The release, such as "1.0.0". Never freed. */
OD_API const char* od_version(void);
/* The OD_ABI_MINOR of the library that is loaded. Its major version is in its file's name. */
OD_API uint32_t od_abi_minor(void);

/* Host threads that one call may use. 0, the initial value, means one for each processor that the
 * process may run on. A plan keeps the budget that it was made with. */
OD_API void od_set_threads(uint32_t threads);
/* The calling thread's own budget, or else that one. */
OD_API uint32_t od_threads(void);

/* What happens when an operator can only run on the host, with copies both ways. */
typedef uint32_t od_fallback;
enum {
  OD_FALLBACK_DEFAULT = 0, /* In options: what od_set_fallback said. There: OD_FALLBACK_WARN. */
  OD_FALLBACK_ALLOW = 1,
  OD_FALLBACK_WARN = 2, /* Once for each operator and device. */
  OD_FALLBACK_ERROR = 3
};
OD_API od_status* od_set_fallback(od_fallback fallback);

/* Since ABI 1.1. Zero in a field leaves it to the next wider scope: a call's settings to those of
 * its thread, and these to od_set_threads and od_set_fallback. */
typedef struct od_settings {
  uint32_t struct_size;
  uint32_t threads;
  od_fallback fallback;
} od_settings;
/* Since ABI 1.1. For the calls that the calling thread makes, and the plans and models that it
 * creates without options of their own. NULL clears them. `previous`, unless NULL, gets the fields
 * as they were; its struct_size must be set. It gets only the fields that this size covers, so
 * setting it again clears any newer ones. */
OD_API od_status* od_set_thread_settings(const od_settings* settings, od_settings* previous);

/* Since ABI 1.1. The folder for what plugins compile, and for the record of those that load safely.
 * "" keeps nothing on disk. NULL restores the default: OPDOCK_CACHE_DIR, or else `opdock` in the
 * user's cache folder. Processes may share one. */
OD_API od_status* od_set_cache_folder(const char* folder);

/* Receives the fallback warning and the plugins' messages, on any thread; it must not call opdock.
 * Without a handler the warning goes to stderr and the rest nowhere. `context` must stay valid
 * while the process lives, or until the handler is replaced and the calls then under way have
 * returned. */
typedef void od_log_handler(void* context, od_log_level level, const char* message);
OD_API void od_set_log_handler(od_log_handler* handler, void* context);

/* Flags of a trace. */
enum {
  /* Waits for each kernel, so that its range covers its work. A run is slower for it. */
  OD_TRACE_WAIT = 1
};

/* Starts to record each kernel and transfer of every thread, dropping any earlier recording. On a
 * device with streams, a range covers the queueing only, unless a flag says otherwise. If the
 * device can time its work, each kernel gets a second range, of the category "device". */
OD_API void od_trace_start(uint32_t flags);
/* Stops, and hands over the recording in Chrome's trace format. Free it with od_string_free. */
OD_API od_status* od_trace_stop(char** json);

#endif
