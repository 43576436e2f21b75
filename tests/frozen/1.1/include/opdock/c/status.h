/* Linkage, statuses and strings: what every other part of the C API builds on.
 *
 * The notes in abi/types.h hold here too. A function that fails leaves its results untouched and
 * the runtime usable, though a tensor that it was given to write to may be changed. One that gives
 * a status refuses flags that it does not know. Every `..._free`, `..._destroy` and `..._release`
 * accepts NULL. */
#ifndef OPDOCK_C_STATUS_H
#define OPDOCK_C_STATUS_H

#include <opdock/abi/types.h>

#ifdef __cplusplus
#define OD_LINKAGE extern "C"
#else
#define OD_LINKAGE extern
#endif

#ifdef _WIN32
#define OD_EXPORT OD_LINKAGE __declspec(dllexport)
#define OD_IMPORT OD_LINKAGE __declspec(dllimport)
#else
#define OD_EXPORT OD_LINKAGE __attribute__((visibility("default")))
#define OD_IMPORT OD_EXPORT
#endif

#ifdef OD_BUILDING_CORE
#define OD_API OD_EXPORT
#else
#define OD_API OD_IMPORT
#endif

/* For libraries built on this API. Copies the message, and never returns NULL. */
OD_API od_status* od_status_create(od_code code, const char* message);
/* OD_OK for NULL. */
OD_API od_code od_status_code(const od_status* status);
/* Valid until the status is freed. Empty for NULL. */
OD_API const char* od_status_message(const od_status* status);
OD_API void od_status_free(od_status* status);

/* Frees a string that a function handed over through a `char**`. */
OD_API void od_string_free(char* text);

#endif
