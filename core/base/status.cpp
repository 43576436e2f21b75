#include "base/status.hpp"

#include <memory>

struct od_status {
  od_code code;
  const char* message;
};

namespace {

/// Stands for any failure whose own status could not be allocated.
od_status no_memory{OD_OUT_OF_MEMORY, "out of host memory"};

}  // namespace

od_status* od_status_create(od_code code, const char* message) {
  try {
    auto status = std::make_unique<od_status>();
    status->code = code == OD_OK ? od_code{OD_INTERNAL} : code;
    status->message = opdock::core::hand_over(message != nullptr ? message : "no reason given");
    return status.release();
  } catch (const std::bad_alloc&) {
    return &no_memory;
  }
}

od_code od_status_code(const od_status* status) {
  return status != nullptr ? status->code : od_code{OD_OK};
}

const char* od_status_message(const od_status* status) {
  return status != nullptr ? status->message : "";
}

void od_status_free(od_status* status) {
  if (status == nullptr || status == &no_memory) return;
  delete[] status->message;
  delete status;
}

void od_string_free(char* text) { delete[] text; }

namespace opdock::core {

void throw_status(od_status* status, std::string_view context) {
  const std::unique_ptr<od_status, void (*)(od_status*)> owned(status, od_status_free);
  fail(status->code, "{}{}{}", context, context.empty() ? "" : ": ", status->message);
}

std::string reason_of(od_status* status) {
  const std::unique_ptr<od_status, void (*)(od_status*)> owned(status, od_status_free);
  return *status->message != 0 ? status->message : "it declined without a reason";
}

char* hand_over(std::string_view text) {
  char* copy = new char[text.size() + 1]{};
  text.copy(copy, text.size());
  return copy;
}

}  // namespace opdock::core
