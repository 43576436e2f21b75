#include "mocks/mock_devices.hpp"

#include <cstdlib>

namespace opdock::test {

Device open(const std::string& name) {
  [[maybe_unused]] static const bool is_set_up = [] {
    std::string primitives = " ";
    for (const Operator& op : operators()) {
      if (op.schema().find(R"("kind":"primitive")") != std::string::npos)
        primitives += op.name() + " ";
    }
    setenv("MOCK_OPERATORS", primitives.c_str(), 1);
    add_plugin_folder(MOCK_FOLDER);
    set_fallback(Fallback::error);
    return true;
  }();
  return Device(name);
}

Log::Log(Fallback fallback) {
  open("reference");
  set_fallback(fallback);
  od_set_log_handler(
      [](void* self, od_log_level, const char* line) { static_cast<Log*>(self)->add(line); }, this);
}

Log::~Log() {
  od_set_log_handler(nullptr, nullptr);
  od_status_free(od_set_fallback(OD_FALLBACK_ERROR));
}

void Log::add(const char* line) {
  const std::lock_guard lock(mutex_);
  lines_.emplace_back(line);
}

size_t Log::count(const std::string& text) const {
  const std::lock_guard lock(mutex_);
  return static_cast<size_t>(std::ranges::count_if(
      lines_, [&](const std::string& line) { return line.find(text) != std::string::npos; }));
}

}  // namespace opdock::test
