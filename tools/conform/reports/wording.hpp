// The counts and sentences that several forms of a report share.
#pragma once

#include <utility>

#include "conform/result.hpp"

namespace opdock::conform {

/// The last two are those of PyTorch's samples, which come in through --from.
inline constexpr std::array suite_names{"abi",    "device",  "operators",
                                        "models", "forward", "backward"};

struct Tally {
  /// Of one suite, or of all.
  explicit Tally(const Report& report, std::string_view suite = "");
  Tally() = default;

  void add(const Result& result);
  size_t operator[](Outcome outcome) const { return counts.at(static_cast<size_t>(outcome)); }
  /// Whatever neither passed nor failed.
  size_t others() const { return total - (*this)[Outcome::passed] - (*this)[Outcome::failed]; }

  std::array<size_t, outcome_names.size()> counts{};
  size_t total = 0;
  size_t trials = 0;
  size_t declines = 0;
};

/// Name and value, for the head of a report.
std::vector<std::pair<std::string, std::string>> facts_of(const Report& report);
/// Such as "level primitives", and then why.
std::string verdict_of(const Report& report);
/// Why operators ran on the host, a line each.
std::vector<std::string> causes_of(const Report& report);
std::string next_step_of(const Report& report);
/// The case's id, and its device if there are several.
std::string title_of(const Result& result);
/// For each operator, how often its kernels gave each reason.
std::map<std::string, std::map<std::string, size_t>> declines_of(const Report& report);
/// The details, the excuse and the command, a line or more each.
std::vector<std::string> lines_of(const Result& result);

/// Valid UTF-8 with no character that steers a terminal or that XML forbids. Newlines stay.
std::string printable(std::string_view text);
/// For the text and the attributes of XML and HTML.
std::string escaped(std::string_view text);

}  // namespace opdock::conform
