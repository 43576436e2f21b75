// A source as tokens, with the edits and the diagnostics that a translation adds to it.
#pragma once

#include <initializer_list>
#include <optional>

#include "tokens.hpp"

namespace opdock::hipify {

enum class Severity { note, warning, error };

struct Diagnostic {
  Severity severity;
  int line;
  std::string message;
};

/// Tokens are named by index. An edit touches only its token and keeps the splices in it, so
/// comments, white space and line numbers stay as they are.
class Source {
 public:
  /// `text` must outlive it. Throws ScanError.
  explicit Source(std::string_view text);

  int size() const { return static_cast<int>(scan_.tokens.size()); }
  /// An empty token outside the source, so that a pattern may look past either end.
  const Token& operator[](int at) const;

  bool is_name(int at) const { return (*this)[at].kind == Token::Kind::name; }
  bool is(int at, std::string_view text) const { return (*this)[at].text == text; }
  bool is_any(int at, std::initializer_list<std::string_view> texts) const;
  /// Whether the tokens from `at` on are these symbols, with or without space between them.
  bool spells(int at, std::string_view symbols) const;
  /// Whether both tokens exist, and lie in one directive or both in none.
  bool are_together(int a, int b) const;
  bool is_macro_being_defined(int at) const;
  /// The bracket that pairs with the one of ( ) [ ] { } at `at`.
  std::optional<int> partner(int at) const;

  /// The token as it stands after the edits so far.
  const std::string& spelling(int at) const;
  void replace(int at, std::string text);
  void insert_before(int at, const std::string& text) { replace(at, text + spelling(at)); }
  void insert_after(int at, const std::string& text) { replace(at, spelling(at) + text); }
  /// For a token that an edit has made into something else.
  void set_kind(int at, Token::Kind kind) { scan_.tokens.at(at).kind = kind; }
  std::string edited_text() const;

  /// A comment that holds `hipify-ok` silences its line.
  void report(Severity severity, int at, std::string message);
  /// In the order of their lines.
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::string_view text_;
  Scan scan_;
  std::vector<std::optional<std::string>> edits_;
  std::vector<Diagnostic> diagnostics_;
};

}  // namespace opdock::hipify
