/* The C API without the typed operators, which <opdock/opdock.h> adds. */
#ifndef OPDOCK_RUNTIME_H
#define OPDOCK_RUNTIME_H

#include <opdock/c/call.h>
#include <opdock/c/device.h>
#include <opdock/c/limits.h>
#include <opdock/c/plan.h>
#include <opdock/c/settings.h>
#include <opdock/c/status.h>
#include <opdock/c/tensor.h>

#endif
