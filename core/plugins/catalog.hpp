// Every plugin that the search has found. Each is loaded when it is first needed.
#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "plugins/plugin.hpp"

namespace opdock::core {

class Catalog {
 public:
  static Catalog& instance() { return immortal<Catalog>(); }

  void add_folder(const std::filesystem::path& folder);
  /// Sorted by name. Loads none.
  std::vector<Plugin*> find_all();
  /// Throws OD_NOT_FOUND if there is no such file.
  Plugin& load(const std::string& name);
  std::vector<Plugin*> load_all();

 private:
  std::vector<std::filesystem::path> folders() const;
  std::vector<Plugin*> search();

  ForkSafeMutex mutex_;
  std::vector<std::filesystem::path> added_folders_;
  std::deque<Plugin> plugins_;
};

}  // namespace opdock::core
