#include "conform/reports/wording.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "files/json_text.hpp"

namespace opdock::conform {

namespace {

std::vector<const Identity*> devices_of(const Report& report) {
  std::vector<const Identity*> devices{&report.subject};
  for (const Identity& sibling : report.siblings) devices.push_back(&sibling);
  return devices;
}

/// " for f32 i32, with products of 8 bits", for each device if they differ.
std::string scope_of(const Report& report) {
  std::map<std::string, std::vector<std::string>> devices_by_scope;
  for (const Identity* each : devices_of(report)) {
    std::string scope =
        each->dtypes.empty() ? "" : fmt::format(" for {}", fmt::join(each->dtypes, " "));
    if (!each->precision.empty()) scope += ", with " + each->precision;
    devices_by_scope[scope].push_back(each->device);
  }
  if (devices_by_scope.size() == 1) return devices_by_scope.begin()->first;
  std::string text;
  for (const auto& [scope, devices] : devices_by_scope)
    text += fmt::format("{} on {}{}", text.empty() ? "" : ";", fmt::join(devices, " "), scope);
  return text;
}

/// "5 operators (a b c ...)"
std::string some_of(const auto& names, size_t most_shown) {
  const auto end = std::next(names.begin(), std::min(names.size(), most_shown));
  return fmt::format("{} operator{} ({}{})", names.size(), names.size() == 1 ? "" : "s",
                     fmt::join(names.begin(), end, " "), end != names.end() ? " ..." : "");
}

}  // namespace

Tally::Tally(const Report& report, std::string_view suite) {
  for (const Result& result : report.results) {
    if (suite.empty() || result.suite == suite) add(result);
  }
}

void Tally::add(const Result& result) {
  ++counts.at(static_cast<size_t>(result.outcome));
  ++total;
  trials += result.trials;
  for (const auto& [reason, count] : result.declines) declines += count;
}

std::vector<std::pair<std::string, std::string>> facts_of(const Report& report) {
  const Identity& subject = report.subject;
  std::vector<std::pair<std::string, std::string>> facts{
      {"plugin", subject.path}, {"sha256", subject.sha256}, {"version", subject.version}};
  for (const Identity* each : devices_of(report)) {
    facts.emplace_back("device",
                       each->device + (each->description.empty() ? "" : ": " + each->description));
    if (each == &subject || each->driver != subject.driver)
      facts.emplace_back("driver", each->driver);
  }
  facts.emplace_back("options", fmt::to_string(fmt::join(report.device_options, " ")));
  facts.emplace_back("kit", fmt::format("opdock {}, {}, seed {}, {:.1f} s", report.kit_version,
                                        report.depth, report.seed, report.seconds));
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::string verdict_of(const Report& report) {
  const Tally tally(report);
  if (tally[Outcome::failed] != 0) return report.is_complete ? "failed" : "failed, and unfinished";
  if (!report.is_complete) return "unfinished: the run is still going, or was stopped";
  std::string text = report.level
                         ? fmt::format("level {}{}", name_of(*report.level), scope_of(report))
                         : "no level, which takes a device and every case";
  if (!report.level && report.succeeded) text = "nothing failed; " + text;
  // Another program's cases give no level.
  if (report.depth != "quick" && report.depth != "full") text = "nothing failed";
  if (tally[Outcome::known] != 0)
    text += fmt::format(" (known failures: {})", tally[Outcome::known]);
  if (report.required > report.level)
    text += fmt::format(", but {} is required", name_of(report.required.value_or(Level{})));
  return text;
}

std::vector<std::string> causes_of(const Report& report) {
  constexpr size_t most_shown = 8;
  std::vector<std::string> lines;
  bool lacks_dtypes = false;
  for (const auto& [cause, operators] : report.causes) {
    if (lines.size() < most_shown) lines.push_back(cause + ": " + some_of(operators, 4));
    lacks_dtypes |= cause.find("` lacks ") != std::string::npos;
  }
  if (report.causes.size() > most_shown)
    lines.push_back(
        fmt::format("and {} other causes, which --json lists", report.causes.size() - most_shown));
  if (lacks_dtypes && report.subject.dtypes.empty())
    lines.emplace_back(
        "if the hardware lacks a dtype, state those that it has in od_device_info.dtypes");
  return lines;
}

std::string next_step_of(const Report& report) {
  constexpr size_t most_shown = 8;
  if (report.missing.empty()) return "";
  return fmt::format(report.level == Level::memory
                         ? fmt::runtime("for level primitives, {} must stay on the device")
                         : fmt::runtime("for level native, write kernels for {}"),
                     some_of(report.missing, most_shown));
}

std::string title_of(const Result& result) {
  return result.device.empty() ? result.id : result.id + " on " + result.device;
}

std::map<std::string, std::map<std::string, size_t>> declines_of(const Report& report) {
  std::map<std::string, std::map<std::string, size_t>> declines;
  for (const Result& result : report.results) {
    for (const auto& [reason, count] : result.declines) declines[result.op][reason] += count;
  }
  return declines;
}

std::vector<std::string> lines_of(const Result& result) {
  std::vector<std::string> lines = result.details;
  if (!result.excuse.empty()) lines.push_back("known: " + result.excuse);
  if (!result.repeat.empty()) lines.push_back("repeat: " + result.repeat);
  return lines;
}

std::string printable(std::string_view text) {
  const bool is_ascii =
      std::ranges::all_of(text, [](char letter) { return static_cast<uint8_t>(letter) < 0x80; });
  const std::string valid =
      is_ascii ? std::string(text)
               : nlohmann::ordered_json::parse(tools::to_line(text)).get<std::string>();
  std::string shown;
  for (size_t i = 0; i < valid.size();) {
    const auto first = static_cast<uint8_t>(valid[i]);
    const size_t length = first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? first : first & (0x7f >> length);
    for (size_t more = 1; more < length; ++more) code = code << 6 | (valid[i + more] & 0x3f);
    const bool is_control =
        (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0);
    const bool turns_text_round =
        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    shown += is_control || turns_text_round || code == 0xfffe || code == 0xffff
                 ? fmt::format("\\u{:04x}", code)
                 : valid.substr(i, length);
    i += length;
  }
  return shown;
}

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : printable(text)) {
    if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
      markup += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      markup += letter;
    }
  }
  return markup;
}

}  // namespace opdock::conform
