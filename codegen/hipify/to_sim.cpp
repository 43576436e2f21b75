#include "to_sim.hpp"

#include "launches.hpp"

namespace opdock::hipify {
namespace {

void rewrite_launch(Source& source, const Launch& launch) {
  const std::optional<int> kernel = find_kernel(source, launch);
  if (!kernel) {
    source.report(Severity::error, launch.open,
                  "found no kernel before <<<; name it in the same macro as the launch");
    return;
  }
  source.insert_before(*kernel, "GPUSIM_LAUNCH((");
  for (int i = 0; i < 3; ++i) {
    source.replace(launch.open + i, i == 0 ? "), " : "");
    source.replace(launch.close + i, i == 0 ? ")" : "");
  }
}

struct Declaration {
  int first;
  int last;
  std::vector<int> names;
  bool is_extern = false;
};

bool is_attribute(const Source& source, int at) {
  return source.is_any(at, {"alignas", "__align__", "__attribute__"});
}

int first_specifier(const Source& source, int at) {
  while (source.are_together(at - 1, at)) {
    const int open = source.is(at - 1, ")") ? source.partner(at - 1).value_or(0) : 0;
    if (is_attribute(source, open - 1)) {
      at = open - 1;
    } else if (source.is_name(at - 1) && !source.is_macro_being_defined(at - 1)) {
      at -= 1;
    } else if (source.spells(at - 2, "::")) {
      at -= 2;
    } else {
      break;
    }
  }
  return at;
}

/// The declaration around the `__shared__` at `shared`. A declarator's name is the last one outside
/// all brackets.
Declaration read_declaration(const Source& source, int shared) {
  Declaration declaration{.first = first_specifier(source, shared), .last = shared, .names = {-1}};
  int angles = 0;
  for (int at = declaration.first; source.are_together(shared, at) && !source.is(at, ";"); ++at) {
    if (source.is_any(at, {"(", "[", "{"})) {
      at = source.partner(at).value_or(at);
    } else if (source.spells(at, "<<")) {
      ++at;
    } else if (source.is_any(at, {"<", ">"})) {
      angles += source.is(at, "<") ? 1 : -1;
    } else if (source.is(at, "extern")) {
      declaration.is_extern = true;
    } else if (angles == 0 && source.is(at, ",")) {
      declaration.names.push_back(-1);
    } else if (angles == 0 && source.is_name(at) && !is_attribute(source, at)) {
      declaration.names.back() = at;
    }
    declaration.last = at;
  }
  return declaration;
}

std::string on_one_line(const Source& source, int first, int last) {
  std::string text;
  for (int at = first; at <= last; ++at) {
    if (!text.empty() && source[at - 1].end != source[at].begin) text += ' ';
    text += source.spelling(at);
  }
  return text;
}

void rewrite_static(Source& source, const Declaration& declaration) {
  const std::string whole = on_one_line(source, declaration.first, declaration.last);
  source.insert_before(declaration.first,
                       "GPUSIM_SHARED(" + source[declaration.names[0]].text + ", ");
  source.insert_after(declaration.last, ")");
  for (size_t i = 1; i < declaration.names.size(); ++i) {
    source.insert_after(declaration.last, "; GPUSIM_SHARED(" + source[declaration.names[i]].text +
                                              ", " + whole + ")");
  }
}

void rewrite_extern(Source& source, const Declaration& declaration) {
  const int name = declaration.names[0];
  if (declaration.names.size() > 1 || !source.spells(name + 1, "[]")) {
    source.report(Severity::error, name,
                  "cannot simulate this declaration; write `extern __shared__ T name[];`");
    return;
  }
  for (int at = declaration.first; at <= declaration.last; ++at) {
    if (!is_attribute(source, at)) continue;
    for (int i = source.partner(at + 1).value_or(at); i >= at; --i) source.replace(i, "");
  }
  for (int at = name; at < name + 3; ++at) source.replace(at, "");
  source.insert_before(declaration.first, "GPUSIM_DYNAMIC_SHARED(" + source[name].text + ", ");
  source.insert_after(declaration.last, ")");
}

void rewrite_shared(Source& source, int shared) {
  const Declaration declaration = read_declaration(source, shared);
  // Declarations that overlap would each repeat the other's edits, without bound.
  for (int at = declaration.first; at <= declaration.last; ++at) {
    if (at == shared || !source.is(at, "__shared__")) continue;
    source.report(Severity::error, shared,
                  "found __shared__ twice in one declaration; end each with a semicolon");
    return;
  }
  for (const int name : declaration.names) {
    if (name > shared && !source.is_any(name, {"union", "struct"})) continue;
    source.report(Severity::error, shared,
                  "found no variable after __shared__; write `__shared__ T name[N];`");
    return;
  }
  for (int at = declaration.first; at < declaration.names[0] && !source.is(at, "{"); ++at) {
    if (source.is_any(at, {"__shared__", "__device__", "static", "extern"})) source.replace(at, "");
  }
  (declaration.is_extern ? rewrite_extern : rewrite_static)(source, declaration);
}

}  // namespace

void translate_to_sim(Source& source) {
  for (const Launch& launch : find_launches(source, std::vector<bool>(source.size(), true)))
    rewrite_launch(source, launch);
  for (int at = 0; at < source.size(); ++at) {
    const bool is_code = source[at].directive < 0 || source.is(source[at].directive + 1, "define");
    if (source.is(at, "__shared__") && is_code && !source.is_macro_being_defined(at))
      rewrite_shared(source, at);
  }
}

}  // namespace opdock::hipify
