// The exception that stands for a status on the C++ side of a boundary, and the way back.
#pragma once

#include <opdock/abi/types.h>

#include <new>
#include <stdexcept>
#include <string>

namespace opdock {

class Error : public std::runtime_error {
 public:
  Error(od_code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  od_code code() const noexcept { return code_; }

 private:
  od_code code_;
};

/// Runs `body`, and turns whatever it throws into `make_status(code, message)`.
template <class MakeStatus, class Body>
od_status* catch_as_status(MakeStatus make_status, Body&& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return make_status(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return make_status(OD_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return make_status(OD_INTERNAL, error.what());
  } catch (...) {
    return make_status(OD_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace opdock
