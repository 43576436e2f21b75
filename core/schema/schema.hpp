// An operator's schema entry, as both the runtime and opdock-gen read it. docs/schema.md describes
// the language.
#pragma once

#include <opdock/abi/value.h>

#include <array>
#include <cstdint>
#include <map>
#include <opdock/dtype.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/forms.hpp"

namespace opdock::schema {

/// The `version` of the schema files that this release writes and reads up to.
inline constexpr uint32_t format_version = 1;
inline constexpr size_t max_args = 24;
inline constexpr size_t max_outputs = 8;

enum class Type : uint8_t {
  tensor,
  tensors,
  boolean,
  integer,
  real,
  dtype,
  string,
  ints,
  floats,
  axis,
  axes,
  choice
};
inline constexpr std::array<std::string_view, 12> type_names{"tensor", "tensors", "bool",   "int",
                                                             "float",  "dtype",   "string", "ints",
                                                             "floats", "axis",    "axes",   "enum"};

enum class Kind : uint8_t { primitive, composite, standalone, view };
inline constexpr std::array<std::string_view, 4> kind_names{"primitive", "composite", "standalone",
                                                            "view"};

enum class Rule : uint8_t { custom, elementwise, same_shape, reduction, nonempty_reduction };
inline constexpr std::array<std::string_view, 5> rule_names{"custom", "elementwise", "same_shape",
                                                            "reduction", "nonempty_reduction"};

/// What the core itself uses an operator for.
enum class Role : uint8_t { none, copy, cast, concat, involution };

inline std::string_view name_of(Type type) { return type_names.at(static_cast<size_t>(type)); }
inline std::string_view name_of(Kind kind) { return kind_names.at(static_cast<size_t>(kind)); }

/// An argument that is no tensor, owning what it holds. An enum is its choice's position.
struct Attribute : std::variant<std::monostate, bool, int64_t, double, DType, std::string,
                                std::vector<int64_t>, std::vector<double>> {
  using variant::variant;
  Attribute() = default;
  /// In libstdc++ 12, the variant's own crashes if copying a string or a list throws.
  // NOLINTNEXTLINE(bugprone-copy-constructor-init)
  Attribute(const Attribute& other) : variant() { variant::operator=(other); }
  Attribute(Attribute&&) = default;
  Attribute& operator=(const Attribute&) = default;
  Attribute& operator=(Attribute&&) = default;
};

/// Borrows from `attribute`.
od_value box(const Attribute& attribute);
/// Empty for a tensor or an operand.
Attribute unbox(const od_value& value);

/// The values that tests give an argument.
struct TestValues {
  std::optional<std::array<double, 2>> domain;
  bool domain_only = false;       ///< No NaN, infinity or extreme either.
  double step = 0;                ///< If not 0, ordinary values are its multiples.
  std::optional<size_t> indexes;  ///< The argument whose positions, along the axis, they are.
};

struct Argument {
  std::string name;
  std::string doc;
  Type type = Type::tensor;
  uint32_t since = 1;
  bool optional = false;       ///< A tensor that may be absent.
  std::optional<DType> dtype;  ///< Of a tensor; without it, the operator's type T.
  Attribute default_value;
  std::vector<std::string> choices;
  std::vector<uint32_t> choices_since;
  TestValues tests;

  bool is_tensor() const { return type == Type::tensor || type == Type::tensors; }
  bool is_required() const { return !optional && default_value.index() == 0; }
};

struct Output {
  std::string name;
  std::optional<DType> dtype;       ///< Fixed, or
  std::optional<size_t> dtype_arg;  ///< given by an argument, or else the operator's type T.
};

struct Tolerance {
  enum class Scale : uint8_t { result, unit, terms, largest, plain_terms };

  Scale scale = Scale::result;
  std::map<DType, double> epsilons;
};

/// An argument of the example call. Empty for one that is left out.
struct Example {
  std::vector<std::vector<int64_t>> shapes;
  Attribute attribute;
};

struct Operator {
  std::string name;
  std::string doc;
  std::string json;
  uint32_t since = 1;
  Kind kind = Kind::standalone;
  Rule rule = Rule::custom;
  Role role = Role::none;
  bool has_functor = false;
  std::vector<DType> dtypes;
  std::optional<DType> promote_to;
  std::vector<Argument> args;
  std::vector<Output> outputs;
  /// The argument that gives T, if no tensor does.
  std::optional<size_t> type_arg;
  /// Without one, results are exact.
  std::optional<Tolerance> tolerance;
  /// Whether a result of zero may have either sign.
  bool either_zero = false;
  /// One for each argument.
  std::vector<Example> example;
  std::vector<Form> forms;

  /// "acme" and "scale" for acme::scale. A built-in operator has no domain.
  std::string domain() const;
  std::string short_name() const;
  bool takes(DType dtype) const;
  std::vector<std::string> argument_names() const;
  /// The newest `since` in the entry.
  uint32_t version() const;
};

/// A value for `arg`, as a default or an example gives it.
Attribute read_attribute(const Field& field, const Argument& arg);

/// Both throw OD_INVALID_FILE, naming `source`, the entry and the field.
Operator parse_entry(std::string_view json, const std::string& source);
std::vector<Operator> parse_file(std::string_view json, const std::string& source);

}  // namespace opdock::schema
