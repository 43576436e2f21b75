#include "tables.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "embedded_files.hpp"

namespace opdock::hipify {
namespace {

using Json = nlohmann::json;

constexpr int table_version = 1;

Mapping read_mapping(const std::string& cuda, const Json& entry) {
  const std::optional<Version> since = Version::parse(entry.value("since", ""));
  const bool has_compat = entry.value("compat", false);
  if (!since && (entry.contains("since") || !has_compat))
    throw std::runtime_error(cuda + ": 'since' must be MAJOR.MINOR");
  return {entry.at("hip").get<std::string>(), since, has_compat, entry.value("caution", "")};
}

void read_table(const Json& table, Tables& tables) {
  if (table.at("version").get<int>() != table_version)
    throw std::runtime_error("'version' must be " + std::to_string(table_version));
  const auto kind = table.at("kind").get<std::string>();
  auto& known = kind == "headers"  ? tables.headers
                : kind == "fields" ? tables.fields
                                   : tables.names;
  const auto add = [&](const std::string& cuda, Mapping mapping) {
    if (!known.emplace(cuda, std::move(mapping)).second)
      throw std::runtime_error(cuda + " is listed twice; keep one");
  };
  for (const auto& [cuda, entry] : table.at("mappings").items())
    add(cuda, read_mapping(cuda, entry));
  for (const Json& cuda : table.at("unmapped")) add(cuda.get<std::string>(), {});
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  const char* const end = text.data() + text.size();
  Version version;
  const auto [dot, major_error] = std::from_chars(text.data(), end, version.major);
  if (major_error != std::errc() || dot == end || *dot != '.') return std::nullopt;
  const auto [rest, minor_error] = std::from_chars(dot + 1, end, version.minor);
  if (minor_error != std::errc() || (rest != end && *rest != '.')) return std::nullopt;
  return version;
}

Tables Tables::built_in() {
  Tables tables;
  for (const EmbeddedFile& file : embedded_tables) {
    try {
      read_table(Json::parse(file.text), tables);
    } catch (const std::exception& error) {
      throw std::runtime_error("the built-in table " + std::string(file.path) + ": " +
                               error.what());
    }
  }
  return tables;
}

}  // namespace opdock::hipify
