/* The whole C API: the runtime, and a typed function for each operator. */
#ifndef OPDOCK_OPDOCK_H
#define OPDOCK_OPDOCK_H

#include <opdock/generated/operators.h>
#include <opdock/runtime.h>

#endif
