// The C++ API without the typed operators, which <opdock/opdock.hpp> adds. It is inline over the C
// API, whose headers state the contracts. Failures are thrown as opdock::Error.
#pragma once

#include <opdock/cpp/call.hpp>
#include <opdock/cpp/device.hpp>
#include <opdock/cpp/factories.hpp>
#include <opdock/cpp/limits.hpp>
#include <opdock/cpp/plan.hpp>
#include <opdock/cpp/settings.hpp>
#include <opdock/cpp/tensor.hpp>
