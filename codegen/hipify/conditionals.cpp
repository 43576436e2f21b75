#include "conditionals.hpp"

#include <algorithm>
#include <limits>

#include "numbers.hpp"

namespace opdock::hipify {
namespace {

/// The values that an expression may have.
struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  Range truth() const { return {low > 0 || high < 0, low != 0 || high != 0}; }
  Range operator!() const { return {1 - truth().high, 1 - truth().low}; }
};

Range both(Range a, Range b) {
  return {a.truth().low & b.truth().low, a.truth().high & b.truth().high};
}
Range either(Range a, Range b) { return !both(!a, !b); }
Range less(Range a, Range b) { return {a.high < b.low, a.low < b.high}; }

Range is_defined(const Macros& macros, const Token& name) {
  const auto found = macros.find(name.text);
  if (found == macros.end()) return {0, 1};
  return {found->second.is_defined, found->second.is_defined};
}

Range value_of(const Macros& macros, const Token& name) {
  const auto found = macros.find(name.text);
  if (found == macros.end()) return {};
  const std::optional<int64_t> value = found->second.value;
  return value ? Range{*value, *value} : Range{};
}

/// Knows ! && || and the comparisons. With any other operator, anything is possible.
class Condition {
 public:
  Condition(const Source& source, const Macros& macros, int keyword)
      : source_(source), macros_(macros), start_(keyword), at_(keyword) {}

  Range value() {
    ++at_;
    const Range result = disjunction();
    return source_.are_together(start_, at_) ? Range{0, 1} : result.truth();
  }

 private:
  bool take(std::string_view symbols) {
    if (!source_.are_together(start_, at_) || !source_.spells(at_, symbols)) return false;
    at_ += static_cast<int>(symbols.size());
    return true;
  }

  Range disjunction() {
    Range result = conjunction();
    while (take("||")) result = either(result, conjunction());
    return result;
  }

  Range conjunction() {
    Range result = comparison();
    while (take("&&")) result = both(result, comparison());
    return result;
  }

  Range comparison() {
    const Range a = operand();
    if (take("<=")) return !less(operand(), a);
    if (take(">=")) return !less(a, operand());
    if (take("<")) return less(a, operand());
    if (take(">")) return less(operand(), a);
    const bool wants_equal = take("==");
    if (!wants_equal && !take("!=")) return a;
    const Range b = operand();
    const Range differs = either(less(a, b), less(b, a));
    return wants_equal ? !differs : differs;
  }

  Range operand() {
    if (take("!")) return !operand();
    if (take("(")) {
      const Range inner = disjunction();
      return take(")") ? inner : Range{};
    }
    if (!source_.are_together(start_, at_) || source_[at_].kind == Token::Kind::symbol) return {};
    const int word = at_++;
    if (source_.is(word, "defined")) {
      const bool is_bracketed = take("(");
      const Range result = is_defined(macros_, source_[at_++]);
      if (is_bracketed) take(")");
      return result;
    }
    if (const std::optional<Integer> number = read_integer(source_[word])) {
      const auto exact = static_cast<int64_t>(number->value);
      return exact < 0 ? Range{} : Range{exact, exact};
    }
    return value_of(macros_, source_[word]);
  }

  const Source& source_;
  const Macros& macros_;
  int start_;
  int at_;
};

Range condition_of(const Source& source, const Macros& macros, int keyword) {
  if (source.is(keyword, "else")) return {1, 1};
  if (source.is_any(keyword, {"ifdef", "elifdef"})) return is_defined(macros, source[keyword + 1]);
  if (source.is_any(keyword, {"ifndef", "elifndef"}))
    return !is_defined(macros, source[keyword + 1]);
  return Condition(source, macros, keyword).value();
}

bool tests_the_platform(const Source& source, int keyword) {
  for (int at = keyword; source.are_together(keyword, at); ++at) {
    if (source[at].text.starts_with("__HIP_PLATFORM_") || source.is(at, "__NVCC__")) return true;
  }
  return false;
}

/// Whether the source starts with this directive, and it is the `#ifndef` of an include guard.
bool opens_include_guard(const Source& source, int keyword) {
  const bool follows_pragma = source.is(1, "pragma") && source.is(2, "once") && keyword == 4;
  if (keyword != 1 && !follows_pragma) return false;
  int at = keyword + 1;
  if (source.is(at, "!") && source.is(at + 1, "defined")) {
    at += source.is(at + 2, "(") ? 3 : 2;
  } else if (!source.is(keyword, "ifndef")) {
    return false;
  }
  const int define = at + (source.is(at + 1, ")") ? 3 : 2);
  if (!source.is_macro_being_defined(define + 1) || !source.is(define + 1, source[at].text))
    return false;
  // A default for a macro looks alike, but encloses nothing else.
  int next = define;
  while (source.are_together(define, next)) ++next;
  return !source.is(next + 1, "endif");
}

/// Applies the `#define` or `#undef` at `keyword`.
void change_macro(const Source& source, int keyword, Compiled compiled, Macros& macros) {
  const int name = keyword + 1;
  if (compiled == Compiled::never || !source.are_together(keyword, name)) return;
  if (compiled == Compiled::maybe) {
    macros.erase(source[name].text);
    return;
  }
  Macro macro = source.is(keyword, "define") ? Macro{.value = std::nullopt} : undefined_macro;
  if (source.are_together(name, name + 1) && !source.are_together(name, name + 2)) {
    const std::optional<Integer> number = read_integer(source[name + 1]);
    if (number && number->value <= INT64_MAX) macro.value = static_cast<int64_t>(number->value);
  }
  macros[source[name].text] = macro;
}

Compiled compiled_if(Range holds) {
  if (holds.low == 1) return Compiled::always;
  return holds.high == 1 ? Compiled::maybe : Compiled::never;
}

/// An `#if` with its `#elif` and `#else` branches.
struct Chain {
  /// Whether the preprocessor gets as far as the next condition.
  Compiled rest;
  Compiled branch;
};

/// One run of the preprocessor.
std::vector<Compiled> follow_conditionals(const Source& source, Macros macros) {
  std::vector<Compiled> compiled(source.size());
  std::vector<Chain> chains = {{Compiled::never, Compiled::always}};
  // Whoever tests the platform in a condition has thought about the rest of it.
  int condition = -1;
  Compiled of_condition = Compiled::never;
  for (int at = 0; at < source.size(); ++at) {
    if (source[at].directive == at && source.are_together(at, at + 1)) {
      const int keyword = at + 1;
      const bool opens = source.is_any(keyword, {"if", "ifdef", "ifndef"});
      if (opens) chains.push_back({chains.back().branch, Compiled::never});
      const bool branches =
          opens || source.is_any(keyword, {"elif", "elifdef", "elifndef", "else"});
      if (chains.size() > 1 && branches) {
        Range holds = condition_of(source, macros, keyword);
        if (opens_include_guard(source, keyword)) holds.low = holds.high;
        const Compiled rest = chains.back().rest;
        condition = at;
        of_condition = tests_the_platform(source, keyword) ? Compiled::never : rest;
        chains.back() = {std::min(rest, compiled_if(!holds)), std::min(rest, compiled_if(holds))};
      }
      if (chains.size() > 1 && source.is(keyword, "endif")) chains.pop_back();
      if (source.is_any(keyword, {"define", "undef"}))
        change_macro(source, keyword, chains.back().branch, macros);
    }
    compiled[at] = source.are_together(condition, at) ? of_condition : chains.back().branch;
  }
  return compiled;
}

}  // namespace

Macros platform_macros() {
  Macros macros;
  for (const char* name : {"__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__"})
    macros[name] = {};
  for (const char* name :
       {"__NVCC__", "__HIP_PLATFORM_NVIDIA__", "__HIP_PLATFORM_NVCC__", "__CUDACC_VER_MAJOR__"}) {
    macros[name] = undefined_macro;
  }
  for (const char* name : {"CUDART_VERSION", "CUDA_VERSION"})
    macros[name] = {.is_defined = false, .value = translated_cuda_version};
  return macros;
}

std::vector<Compiled> find_compiled_tokens(const Source& source, const Macros& macros) {
  Macros for_host = macros;
  Macros for_device = macros;
  for (const char* name : {"__CUDA_ARCH__", "__HIP_DEVICE_COMPILE__"}) {
    for_host[name] = undefined_macro;
    for_device[name] = {};
  }
  // It stays open for the host, whose code another compiler may read.
  for_device.emplace("__CUDACC__", Macro{});
  std::vector<Compiled> compiled = follow_conditionals(source, for_host);
  std::ranges::transform(compiled, follow_conditionals(source, for_device), compiled.begin(),
                         [](Compiled a, Compiled b) { return std::max(a, b); });
  return compiled;
}

}  // namespace opdock::hipify
