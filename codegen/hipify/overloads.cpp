#include "overloads.hpp"

#include <algorithm>

namespace opdock::hipify {
namespace {

constexpr std::string_view vector_elements[] = {"char",     "uchar",     "short", "ushort",
                                                "int",      "uint",      "long",  "ulong",
                                                "longlong", "ulonglong", "float", "double"};

constexpr std::string_view atomics_of_floats[] = {"atomicAdd", "atomicSub", "atomicMin",
                                                  "atomicMax", "atomicCAS", "atomicExch"};

bool is_vector_type(const Source& source, int at) {
  if (source.is_any(at, {"cuComplex", "cuFloatComplex", "cuDoubleComplex"})) return true;
  const std::string_view name = source[at].text;
  return name.size() > 1 && name.back() >= '1' && name.back() <= '4' &&
         std::ranges::count(vector_elements, name.substr(0, name.size() - 1)) > 0;
}

bool is_part_of_scalar_type(const Source& source, int at) {
  return source.is_any(at, {"const", "&", "signed", "unsigned"}) ||
         std::ranges::count(vector_elements, source[at].text) > 0;
}

/// Whether `at` is the `operator` of a free function that takes vectors, and perhaps a scalar.
bool declares_vector_operator(const Source& source, int at) {
  if (!source.is(at, "operator")) return false;
  int open = at + 1;
  while (source.is_any(open, {"+", "-", "*", "/", "%", "&", "|", "^", "<", ">", "=", "!"})) ++open;
  if (open == at + 1 || !source.is(open, "(")) return false;
  bool has_vector = false;
  int commas = 0;
  for (int i = open + 1; !source.is(i, ")"); ++i) {
    const bool names_parameter =
        source.is_name(i) && source.is_any(i + 1, {",", ")"}) && !source.is_any(i - 1, {"(", ","});
    if (is_vector_type(source, i)) {
      has_vector = true;
    } else if (source.is(i, ",")) {
      ++commas;
    } else if (!is_part_of_scalar_type(source, i) && !names_parameter) {
      return false;
    }
  }
  // With one parameter it may be a member of the user's class.
  return has_vector && commas == 1;
}

bool declares_atomic_of_floats(const Source& source, int at) {
  // By its translated name, since atomicAdd_block becomes atomicAdd.
  return std::ranges::count(atomics_of_floats, source.spelling(at)) > 0 &&
         source.is_any(at - 1, {"float", "double", "void"}) && source.is(at + 1, "(") &&
         source.is_any(at + 2, {"float", "double"}) && source.is(at + 3, "*");
}

}  // namespace

std::vector<int> find_clashing_overloads(const Source& source) {
  std::vector<int> names;
  for (int at = 0; at < source.size(); ++at) {
    if (!declares_vector_operator(source, at) && !declares_atomic_of_floats(source, at)) continue;
    int start = at;
    while (source.spells(start - 2, "::") && source.is_name(start - 3)) start -= 3;
    names.push_back(start);
  }
  return names;
}

}  // namespace opdock::hipify
