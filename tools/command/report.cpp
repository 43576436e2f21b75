#include "command/report.hpp"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "files/file.hpp"
#include "files/json_text.hpp"
#include "files/npy.hpp"

namespace opdock::tools {

void print_table(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      std::cout << fmt::format("{:{}}", row[i], widths[i] + 2);
    std::cout << row.back() << '\n';
  }
}

void report_outputs(const std::vector<std::string>& names, const std::vector<Tensor>& tensors,
                    const std::string& folder) {
  if (folder.empty()) {
    for (size_t i = 0; i < tensors.size(); ++i)
      std::cout << names[i] << ":\n" << tensors[i] << '\n';
    return;
  }
  const Path path(folder);
  make_folder(path);
  FileSet files;
  Json outputs = Json::array();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string file = fmt::format("{}.npy", i);
    files.add(path / file, to_npy(tensors[i]));
    outputs.push_back({{"name", names[i]},
                       {"file", file},
                       {"dtype", name_of(tensors[i].dtype())},
                       {"shape", tensors[i].shape().to_vector()}});
  }
  files.add(path / "outputs.json", to_text({{"version", report_version}, {"outputs", outputs}}));
  files.commit();
}

}  // namespace opdock::tools
