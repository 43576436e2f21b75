#include "program/explanation.hpp"

#include <fmt/format.h>

namespace {

using opdock::core::Decision;

constexpr std::array<const char*, 6> route_names{"none",          "kernel", "adapted",
                                                 "decomposition", "host",   "region"};

std::string summary(const std::vector<Decision>& decisions) {
  std::array<size_t, route_names.size()> counts{};
  uint64_t moved = 0;
  for (const Decision& decision : decisions) {
    if (decision.depth != 0) continue;
    ++counts[decision.route];
    moved += decision.bytes_moved;
  }
  std::string text = "routes:";
  for (size_t route = 1; route < counts.size(); ++route)
    text += fmt::format(" {} {},", counts[route], route_names[route]);
  return text +
         fmt::format(" {} with nothing to compute; {} bytes moved\n", counts[OD_ROUTE_NONE], moved);
}

std::string table(const std::vector<Decision>& decisions) {
  using Row = std::array<std::string, 4>;
  std::vector<Row> rows{{"operator", "device", "route", "signature"}};
  for (const Decision& decision : decisions) {
    const bool shows_label = decision.depth == 0 && !decision.label.empty();
    rows.push_back(
        {std::string(size_t{2} * decision.depth, ' ') + decision.op->name, decision.device->name(),
         route_names[decision.route],
         decision.signature.text() + (shows_label ? fmt::format("  # {}", decision.label) : "")});
  }
  std::array<size_t, 3> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (size_t line = 0; line < rows.size(); ++line) {
    for (size_t i = 0; i < widths.size(); ++i)
      text += fmt::format("{:{}}  ", rows[line][i], widths[i]);
    text += rows[line].back() + "\n";
    if (line == 0) continue;
    const Decision& decision = decisions[line - 1];
    for (const std::string& reason : decision.reasons)
      text += fmt::format("{:{}}  - {}\n", "", widths[0], reason);
    if (decision.bytes_moved != 0)
      text += fmt::format("{:{}}  - {} bytes moved\n", "", widths[0], decision.bytes_moved);
  }
  return text;
}

}  // namespace

od_explanation::od_explanation(const std::vector<Decision>& source, const std::string& remarks)
    : text(table(source) + summary(source) + remarks) {
  const auto keep = [&](std::string string) {
    return strings_.emplace_back(std::move(string)).c_str();
  };
  for (const Decision& decision : source) {
    decisions.push_back({sizeof(od_decision), decision.route, decision.depth,
                         decision.op->name.c_str(), keep(std::string(decision.label)),
                         keep(decision.signature.text()), decision.device->name().c_str(),
                         keep(fmt::to_string(fmt::join(decision.reasons, "\n"))),
                         decision.bytes_moved, opdock::raw(decision.type), 0});
  }
}

const char* od_route_name(od_route route) {
  return route < route_names.size() ? route_names[route] : "unknown";
}

uint32_t od_explanation_count(const od_explanation* explanation) {
  return explanation != nullptr ? static_cast<uint32_t>(explanation->decisions.size()) : 0;
}

const od_decision* od_explanation_at(const od_explanation* explanation, uint32_t index) {
  return index < od_explanation_count(explanation) ? &explanation->decisions[index] : nullptr;
}

const char* od_explanation_text(const od_explanation* explanation) {
  return explanation != nullptr ? explanation->text.c_str() : "";
}

void od_explanation_destroy(od_explanation* explanation) { delete explanation; }
