// From JSON to schema::Operator, with every check that an entry must pass.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "schema/json_field.hpp"
#include "schema/parse_builtin.hpp"
#include "schema/parse_test_fields.hpp"
#include "schema/schema.hpp"

namespace opdock::schema {
namespace {

template <class Enum, size_t count>
Enum read_enum(const Field& field, const std::array<std::string_view, count>& names) {
  return static_cast<Enum>(field.choice({names.begin(), names.end()}));
}

template <class Named>
bool has_name(const std::vector<Named>& list, const std::string& name) {
  return std::ranges::find(list, name, &Named::name) != list.end();
}

uint32_t read_since(const Field& field, uint32_t least) {
  const int64_t since = field.integer();
  if (since < least || since > UINT16_MAX) {
    field.fail(
        fmt::format("wanted a schema version from {} to {}, found {}", least, UINT16_MAX, since));
  }
  return static_cast<uint32_t>(since);
}

/// A choice is a name, or a name and a later `since` than its argument's.
void read_choices(const Field& list, Argument& arg) {
  uint32_t since = arg.since;
  for (const Field& choice : list.items()) {
    const bool is_later = choice.json().is_object();
    if (is_later) {
      choice.allow_only({"name", "since"});
      since = read_since(choice.at("since"), since);
    } else if (since != arg.since) {
      choice.fail("it is older than the choice before it; new choices go last");
    }
    const std::string name = (is_later ? choice.at("name") : choice).identifier();
    if (std::ranges::count(arg.choices, name) != 0) choice.fail("it is listed twice");
    arg.choices.push_back(name);
    arg.choices_since.push_back(since);
  }
  if (arg.choices.empty()) list.fail("the list is empty; name at least one choice");
}

Argument read_argument(const Field& field, uint32_t operator_since) {
  Argument arg;
  arg.name = field.at("name").identifier();
  arg.type = read_enum<Type>(field.at("type"), type_names);
  std::vector<std::string> keys{"name", "type", "doc", "since", "default"};
  if (arg.is_tensor())
    keys.insert(keys.end(), {"dtype", "domain", "domain_only", "step", "indexes"});
  if (arg.type == Type::integer || arg.type == Type::real) keys.emplace_back("domain");
  if (arg.type == Type::tensor) keys.emplace_back("optional");
  if (arg.type == Type::choice) keys.emplace_back("choices");
  field.allow_only(keys);

  if (const auto doc = field.find("doc")) arg.doc = doc->string();
  if (const auto dtype = field.find("dtype")) arg.dtype = dtype->dtype();
  arg.optional = field.flag("optional");
  const auto since = field.find("since");
  arg.since = since ? read_since(*since, operator_since) : operator_since;
  if (arg.type == Type::choice) read_choices(field.at("choices"), arg);
  if (const auto value = field.find("default")) arg.default_value = read_attribute(*value, arg);

  if (arg.since > operator_since && arg.is_required()) {
    field.fail("an argument that is newer than its operator needs a default");
  }
  return arg;
}

void read_arguments(const Field& list, Operator& op) {
  for (const Field& field : list.items()) {
    Argument arg = read_argument(field, op.since);
    if (has_name(op.args, arg.name)) field.at("name").fail("another argument has this name");
    if (!op.args.empty() && arg.is_required() && !op.args.back().is_required()) {
      field.fail("a required argument cannot follow one with a default; move it forward");
    }
    if (!op.args.empty() && arg.since < op.args.back().since) {
      field.fail("it is older than the argument before it; new arguments go last");
    }
    const bool needs_rank = arg.type == Type::axis || arg.type == Type::axes;
    if (needs_rank && (op.args.empty() || !op.args[0].is_tensor() || op.args[0].optional)) {
      field.at("type").fail("axes are those of the first argument, so make that a required tensor");
    }
    op.args.push_back(std::move(arg));
  }
  if (op.args.size() > max_args) list.fail(fmt::format("at most {} arguments fit", max_args));

  const auto gives_type = [](const Argument& arg) {
    return arg.is_tensor() && !arg.dtype && !arg.optional;
  };
  if (std::ranges::any_of(op.args, gives_type)) return;
  const auto named = std::ranges::find(op.args, Type::dtype, &Argument::type);
  if (named == op.args.end()) {
    list.fail(
        "nothing gives the type T; add a required tensor without \"dtype\", or a dtype argument");
  }
  op.type_arg = static_cast<size_t>(named - op.args.begin());
}

void read_outputs(const Field& list, Operator& op) {
  for (const Field& field : list.items()) {
    field.allow_only({"name", "dtype"});
    Output output{.name = field.at("name").identifier()};
    if (has_name(op.args, output.name) || has_name(op.outputs, output.name)) {
      field.at("name").fail("an argument or another output has this name");
    }
    if (const auto dtype = field.find("dtype")) {
      const auto arg = std::ranges::find(op.args, dtype->string(), &Argument::name);
      if (arg != op.args.end() && arg->type == Type::dtype) {
        output.dtype_arg = static_cast<size_t>(arg - op.args.begin());
      } else {
        output.dtype = dtype->dtype();
      }
    }
    op.outputs.push_back(std::move(output));
  }
  if (op.outputs.empty() || op.outputs.size() > max_outputs) {
    list.fail(fmt::format("wanted 1 to {} outputs, found {}", max_outputs, op.outputs.size()));
  }
}

/// Stock rules find their arguments by position.
void check_rule(const Field& entry, const Operator& op) {
  const auto is = [&](size_t index, Type type) {
    return index < op.args.size() && op.args[index].type == type && !op.args[index].optional;
  };
  const Field rule = entry.at("rule");
  const bool plain_output = op.outputs.size() == 1 && !op.outputs[0].dtype;
  if (op.kind == Kind::view && (op.rule != Rule::custom || !is(0, Type::tensor) || !plain_output)) {
    rule.fail(
        "a view takes a tensor first, has one output of no fixed dtype and has the rule 'custom'");
  }
  if (op.rule != Rule::custom && (!is(0, Type::tensor) || op.outputs.size() != 1)) {
    rule.fail("a stock rule needs a required tensor first, and one output; else write 'custom'");
  }
  const bool reduces = op.rule == Rule::reduction || op.rule == Rule::nonempty_reduction;
  if (reduces && !((is(1, Type::axis) || is(1, Type::axes)) && is(2, Type::boolean))) {
    rule.fail(
        "a reduction's arguments start with a tensor, an axis or axes, and a bool to keep them");
  }
  if (op.has_functor && op.rule != Rule::elementwise) {
    entry.at("functor").fail("only an elementwise operator has a functor");
  }
}

void read_meaning(const Field& entry, Operator& op) {
  op.since = read_since(entry.at("since"), 1);
  op.kind = read_enum<Kind>(entry.at("kind"), kind_names);
  op.doc = entry.at("doc").string();
  op.dtypes = entry.at("dtypes").dtypes();
  if (const auto target = entry.find("promote_to")) {
    op.promote_to = target->dtype();
    if (!op.takes(*op.promote_to)) target->fail("it must be one of the operator's dtypes");
  }
  read_arguments(entry.at("args"), op);
  if (const auto outputs = entry.find("outputs")) {
    read_outputs(*outputs, op);
  } else if (has_name(op.args, "out")) {
    entry.at("args").fail("'out' is the output's name; rename the argument");
  } else {
    op.outputs.push_back({.name = "out"});
  }
  op.rule = read_enum<Rule>(entry.at("rule"), rule_names);
  op.has_functor = entry.flag("functor");
  if (const auto role = entry.find("role")) {
    if (!op.domain().empty()) role->fail("only built-in operators have a role");
    op.role = static_cast<Role>(1 + role->choice({"copy", "cast", "concat", "involution"}));
  }
}

/// Mistakes in the result are reported under the operator's name, not its position in the file.
Field named_entry(const Field& unnamed, const Operator& op, const std::string& source) {
  return {unnamed.json(), fmt::format("{}: operator '{}'", source, op.name)};
}

Operator read_operator(const Field& unnamed, const std::string& source) {
  Operator op;
  op.name = unnamed.at("name").string();
  if (!is_identifier(op.short_name()) ||
      (op.name != op.short_name() && !is_identifier(op.domain()))) {
    unnamed.at("name").fail(fmt::format(
        "wanted name or domain::name, in snake_case and no reserved word, found '{}'", op.name));
  }
  const Field entry = named_entry(unnamed, op, source);
  entry.allow_only({"name", "since", "kind", "doc", "dtypes", "promote_to", "args", "outputs",
                    "rule", "functor", "role", "tolerance", "either_zero", "example", "forms"});
  op.json = entry.json().dump();
  read_meaning(entry, op);
  check_rule(entry, op);
  read_test_fields(entry, op);
  return op;
}

/// Json's own destructor allocates for any list or object that is not empty, and ends the process
/// if that fails. So those are emptied first.
struct Tree {
  explicit Tree(Json json) : root(std::move(json)) {}
  ~Tree() { empty(root); }

  static void empty(Json& json) noexcept {
    if (auto* list = json.get_ptr<Json::array_t*>()) {
      for (Json& item : *list) empty(item);
      list->clear();
    } else if (auto* object = json.get_ptr<Json::object_t*>()) {
      for (auto& [key, item] : *object) empty(item);
      object->clear();
    }
  }

  Json root;
};

}  // namespace

Attribute read_attribute(const Field& field, const Argument& arg) {
  switch (arg.type) {
    case Type::boolean: return field.boolean();
    case Type::integer:
    case Type::axis: return field.integer();
    case Type::real: return field.number();
    case Type::dtype: return field.dtype();
    case Type::string: return field.string();
    case Type::ints:
    case Type::axes: return field.list_of(&Field::integer);
    case Type::floats: return field.list_of(&Field::number);
    case Type::choice: return static_cast<int64_t>(field.choice(arg.choices));
    case Type::tensor:
    case Type::tensors: break;
  }
  field.fail("a tensor has no default; write \"optional\": true");
}

Operator parse_entry(std::string_view json, const std::string& source) {
  const Tree parsed(parse_json(json, source));
  return read_operator(Field(parsed.root, source), source);
}

Operator parse_builtin_entry(std::string_view json) {
  const Tree parsed(Json::parse(json));
  const Field entry(parsed.root, "schema");
  Operator op;
  op.name = entry.at("name").string();
  op.json = json;
  read_meaning(entry, op);
  return op;
}

std::vector<Operator> parse_file(std::string_view json, const std::string& source) {
  const Json parsed = parse_json(json, source);
  const Field file(parsed, source);
  file.check_version(format_version);
  file.allow_only({"$schema", "version", "operators"});
  if (const auto json_schema = file.find("$schema")) json_schema->string();
  std::vector<Operator> operators;
  for (const Field& entry : file.at("operators").items()) {
    const Operator& op = operators.emplace_back(read_operator(entry, source));
    check_every_tolerance(named_entry(entry, op, source));
  }
  return operators;
}

}  // namespace opdock::schema
