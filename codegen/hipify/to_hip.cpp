#include "to_hip.hpp"

#include <algorithm>
#include <set>

#include "launches.hpp"
#include "overloads.hpp"
#include "variable_arrays.hpp"
#include "warp_width.hpp"

namespace opdock::hipify {
namespace {

constexpr std::string_view comparisons[] = {"<", ">", "<=", ">=", "==", "!="};

bool looks_like_ptx(const std::string& text) {
  for (const char* type : {".b16", ".b32", ".b64", ".u32", ".u64", ".s32", ".s64", ".f16", ".f32",
                           ".f64", ".pred", ".sync", ".async"}) {
    if (text.find(type) != text.npos) return true;
  }
  return false;
}

/// Code that hipcc will leave out is renamed too, since a host compiler may read it, but nothing is
/// reported for it.
class HipTranslation {
 public:
  HipTranslation(Source& source, const Tables& tables, const HipTarget& target)
      : source_(source),
        tables_(tables),
        target_(target.version),
        compiled_(find_compiled_tokens(source, target.macros)) {
    for (const Compiled compiled : compiled_) is_compiled_.push_back(compiled != Compiled::never);
  }

  void run() {
    // Names come first, so that the searches below take none that has become a number for a name.
    for (int at = 0; at < source_.size(); ++at) {
      if (source_[at].kind == Token::Kind::header) translate_header(at);
      if (source_.is_name(at) && !is_in_directive(at, {"error", "warning"})) translate_name(at);
    }
    const std::vector<Launch> launches = find_launches(source_, is_compiled_);
    for (const Launch& launch : launches) {
      join_chevrons(launch.open);
      join_chevrons(launch.close);
    }
    for (const Launch& launch : find_device_launches(source_, launches))
      report(Severity::error, launch.open,
             "HIP cannot launch a kernel from device code; launch it from the host");
    for (const int name : find_initialized_variable_arrays(source_, is_compiled_))
      report(Severity::error, name,
             "hipcc cannot initialize " + source_[name].text +
                 ", whose length is not a constant; fill it after its declaration, or use "
                 "std::vector");
    for (const int name : find_clashing_overloads(source_)) mark_as_preferred(name);
    warn_of_assumed_warp_width(source_, is_compiled_);
  }

 private:
  void report(Severity severity, int at, std::string message) {
    if (severity == Severity::error && compiled_[at] == Compiled::maybe) {
      severity = Severity::warning;
      message += ". This matters only if the #if around it holds, which -D or -U can settle";
    }
    if (is_compiled_[at]) source_.report(severity, at, std::move(message));
  }

  bool is_in_directive(int at, std::initializer_list<std::string_view> keywords) const {
    const int directive = source_[at].directive;
    return directive >= 0 && source_.is_any(directive + 1, keywords);
  }

  /// Whether a comparison stands on either side of the token.
  bool is_compared(int at) const {
    return std::ranges::any_of(comparisons, [&](std::string_view symbols) {
      const int before = at - static_cast<int>(symbols.size());
      return (source_.are_together(at, at + 1) && source_.spells(at + 1, symbols)) ||
             (source_.are_together(before, at) && source_.spells(before, symbols));
    });
  }

  /// Editors write `<< <` and `>> >`, which nvcc reads and clang does not.
  void join_chevrons(int first) {
    if (source_[first + 2].end - source_[first].begin == 3) return;
    source_.replace(first, std::string(3, source_[first].text[0]));
    source_.replace(first + 1, "");
    source_.replace(first + 2, "");
  }

  void mark_as_preferred(int name) {
    if (source_.is(name - 1, "OPDOCK_PREFERRED")) return;
    source_.insert_before(name, "OPDOCK_PREFERRED ");
    name_compat(name,
                "HIP has a function like this one, so it is marked for the header that "
                "--write-compat writes");
  }

  void name_compat(int at, std::string message) {
    if (has_named_compat_ || !is_compiled_[at]) return;
    report(Severity::note, at, std::move(message));
    has_named_compat_ = true;
  }

  /// Whether the token is a macro's name, where no number could stand in its place.
  bool is_named_as_macro(int at) const {
    return is_in_directive(at, {"ifdef", "ifndef", "elifdef", "elifndef", "undef"}) ||
           source_.is_macro_being_defined(at) || source_.is(at - 1, "defined") ||
           (source_.is(at - 1, "(") && source_.is(at - 2, "defined"));
  }

  /// Fields have common names, so only those of a variable that is declared with the type count.
  void check_device_property(int at) {
    const std::string& name = source_[at].text;
    if (source_.is(source_.is_any(at - 1, {"&", "*"}) ? at - 2 : at - 1, "cudaDeviceProp"))
      property_variables_.insert(name);
    const int object = source_.is(at - 1, ".")        ? at - 2
                       : source_.spells(at - 2, "->") ? at - 3
                                                      : -1;
    if (!property_variables_.contains(source_[object].text)) return;
    if (const auto found = tables_.fields.find(name); found != tables_.fields.end())
      check(at, "cudaDeviceProp::" + name, found->second);
  }

  void translate_header(int at) {
    const std::string& text = source_[at].text;
    std::string header = text.substr(1, text.size() - 2);
    if (const auto found = tables_.headers.find(header); found != tables_.headers.end()) {
      check(at, found->first, found->second);
      if (!found->second.hip.empty()) header = found->second.hip;
      source_.replace(at, text.front() + header + text.back());
    }
    // A header of the project's own may bring the runtime with it.
    if (header == "hip/hip_runtime.h" || header == "hip_compat.hpp" || text.front() == '"')
      may_have_runtime_ = true;
  }

  void turn_into_number(int at) {
    source_.set_kind(at, Token::Kind::number);
    // A number would swallow a dot or a quote that the name in its place did not.
    const std::string& next = source_[at + 1].text;
    if (next.starts_with('.') || next.starts_with('\'')) source_.insert_after(at, " ");
    if (source_.is(at - 1, ".")) source_.insert_before(at, " ");
  }

  void translate_name(int at) {
    const std::string& name = source_[at].text;
    check_device_property(at);
    const bool is_version = source_.is_any(at, {"CUDART_VERSION", "CUDA_VERSION"});
    if (is_version && (is_named_as_macro(at) || defined_here_.contains(name))) {
      if (source_.is_macro_being_defined(at)) defined_here_.insert(name);
      if (!defined_here_.contains(name))
        report(Severity::warning, at,
               "HIP does not define " + name + "; test __HIP_PLATFORM_AMD__ first");
    } else if (const auto found = tables_.names.find(name); found != tables_.names.end()) {
      check(at, name, found->second);
      if (!found->second.hip.empty()) source_.replace(at, found->second.hip);
      if (is_version) turn_into_number(at);
    } else if ((name.starts_with("cuda") || name.starts_with("cublas")) &&
               source_.spells(at + 1, "##")) {
      report(Severity::warning, at,
             "a name pasted from " + name + " is not translated; spell it out");
    }
    if (name == "__global__" && !may_have_runtime_) {
      may_have_runtime_ = true;
      report(Severity::note, at,
             "nvcc includes its runtime unasked and hipcc does not; include <cuda_runtime.h>, or "
             "compile with -include hip/hip_runtime.h");
    }
    if (name == "__CUDA_ARCH__" && is_compared(at)) {
      report(Severity::warning, at,
             "__CUDA_ARCH__ becomes __HIP_DEVICE_COMPILE__, which is 1, so AMD takes the branch "
             "for the oldest GPUs; check that branch");
    }
    if (source_.is_any(at, {"asm", "__asm", "__asm__"})) check_assembly(at);
  }

  void check_assembly(int at) {
    int text = at + 1;
    while (source_.is_name(text) || source_.is(text, "(")) ++text;
    for (; source_[text].kind == Token::Kind::literal; ++text) {
      if (!looks_like_ptx(source_[text].text)) continue;
      report(Severity::error, at,
             "hipcc cannot compile PTX; put it under #ifndef __HIP_PLATFORM_AMD__");
    }
  }

  void check(int at, const std::string& cuda, const Mapping& mapping) {
    if (source_.is_macro_being_defined(at)) defined_here_.insert(cuda);
    if (defined_here_.contains(cuda)) return;
    if (!mapping.caution.empty()) report(Severity::warning, at, cuda + ": " + mapping.caution);
    if (is_in_directive(at, {"if", "ifdef", "ifndef", "elif", "elifdef", "elifndef"})) return;
    if (mapping.hip.empty()) {
      report(Severity::error, at,
             cuda +
                 " has no HIP counterpart in the tables; do without it, or put it under "
                 "#ifndef __HIP_PLATFORM_AMD__");
      return;
    }
    if (!mapping.since) {
      name_compat(at, cuda + " needs the header that --write-compat writes");
      return;
    }
    if (*mapping.since <= target_.value_or(oldest_hip) || !is_compiled_[at]) return;
    const std::string need = cuda + " needs HIP " + mapping.since->text();
    if (mapping.has_compat) {
      name_compat(at, need + ", or the header that --write-compat writes");
    } else if (target_) {
      report(
          Severity::error, at,
          need + ", and the target is " + target_->text() + "; do without it, or use a later HIP");
    } else if (noted_.insert(cuda).second) {
      report(Severity::note, at, need);
    }
  }

  Source& source_;
  const Tables& tables_;
  std::optional<Version> target_;
  std::vector<Compiled> compiled_;
  /// Whether a token is compiled, or may be.
  std::vector<bool> is_compiled_;
  std::set<std::string> defined_here_;
  std::set<std::string> noted_;
  std::set<std::string> property_variables_;
  bool has_named_compat_ = false;
  bool may_have_runtime_ = false;
};

}  // namespace

void translate_to_hip(Source& source, const Tables& tables, const HipTarget& target) {
  HipTranslation(source, tables, target).run();
}

}  // namespace opdock::hipify
