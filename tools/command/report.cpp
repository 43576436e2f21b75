#include "command/report.hpp"

#include <fmt/core.h>

#include <iostream>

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

}  // namespace opdock::tools
