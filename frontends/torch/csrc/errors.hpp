// opdock's errors as PyTorch's.
#pragma once

#include <c10/util/Exception.h>

#include <opdock/error.hpp>

namespace opdock::pytorch {

/// Runs `body`. The Python tier tells by the type of an error whether another tier may succeed.
template <class Body>
auto with_torch_errors(Body body) {
  try {
    return body();
  } catch (const Error& error) {
    const c10::SourceLocation place{__func__, __FILE__, __LINE__};
    switch (error.code()) {
      case OD_OUT_OF_MEMORY: throw c10::OutOfMemoryError(place, error.what());
      case OD_OUT_OF_RANGE: throw c10::IndexError(place, error.what());
      case OD_INVALID_ARGUMENT:
      case OD_NOT_FOUND:
      case OD_UNSUPPORTED:
      case OD_DECLINED: throw c10::Error(place, error.what());
      default: throw c10::AcceleratorError(place, static_cast<int32_t>(error.code()), error.what());
    }
  }
}

/// Leaves the call to the next tier, unless `condition` holds.
inline void decline_unless(bool condition, const char* reason) {
  if (!condition) throw Error(OD_DECLINED, reason);
}

}  // namespace opdock::pytorch
