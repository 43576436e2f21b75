#include "variable_arrays.hpp"

#include <map>
#include <utility>

namespace opdock::hipify {
namespace {

/// Follows the declarations of a source from top to bottom.
class VariableArraySearch {
 public:
  explicit VariableArraySearch(const Source& source) : source_(source) {}

  /// Takes each token in turn, and tells whether it names such an array.
  bool visit(int at) {
    if (source_.is(at, "(")) ++scopes_.back().open_parentheses;
    if (source_.is(at, ")")) --scopes_.back().open_parentheses;
    if (source_.is(at, "{")) scopes_.push_back({std::exchange(parameters_, {})});
    if (source_.is(at, "}") && scopes_.size() > 1) scopes_.pop_back();
    if (source_.is(at, ";") && !is_in_parentheses()) parameters_.clear();
    if (!source_.is_name(at) || !source_.is_any(at + 1, {"[", ",", ")", "=", ";", ">"}))
      return false;
    const std::optional<int> type = start_of_type(at);
    if (!type) return false;
    if (source_.is(at + 1, "[")) return has_variable_length_and_initializer(at);
    declare(*type, at);
    return false;
  }

 private:
  /// Whether each name is that of a variable, and not of a constant or of something unknown.
  using Names = std::map<std::string, bool>;

  struct Scope {
    Names names;
    int open_parentheses = 0;
  };

  bool is_in_parentheses() const { return scopes_.back().open_parentheses > 0; }

  /// The first of the words before `name`, or the `>` of a template's arguments. None if the name
  /// is used here and not declared.
  std::optional<int> start_of_type(int name) const {
    int start = name;
    bool has_type = false;
    for (int at = name - 1; source_.are_together(at, name); start = at--) {
      if (source_.is_any(at, {"new", "else", "do", "return", "throw", "case", "sizeof"})) return {};
      if (source_.is(at, ">") && !source_.is(at - 1, "-") && source_.is(name + 1, "[")) return at;
      // `a * b;` is a product, but `a * b[n] = {` can only be a declaration.
      if (!source_.is_name(at) && !(source_.is(at, "*") && source_.is(name + 1, "["))) break;
      has_type = has_type || source_.is_name(at);
    }
    return has_type ? std::optional(start) : std::nullopt;
  }

  void declare(int type, int name) {
    const bool is_of_template = !is_in_parentheses() && source_.is_any(type - 1, {"<", ","});
    bool is_integer = true;
    bool is_const = false;
    for (int at = type; at < name; ++at) {
      is_const = is_const || source_.is(at, "const");
      is_integer = is_integer && (source_[at].text.ends_with("_t") ||
                                  source_.is_any(at, {"const", "static", "auto", "signed",
                                                      "unsigned", "short", "int", "long"}));
    }
    const bool is_variable = is_integer && !is_of_template &&
                             (is_in_parentheses() || !is_const || reads_variable(name + 1, ";"));
    Names& names = is_in_parentheses() || is_of_template ? parameters_ : scopes_.back().names;
    names[source_[name].text] = is_variable;
  }

  bool has_variable_length_and_initializer(int name) const {
    bool is_variable = false;
    int at = name + 1;
    for (; source_.is(at, "["); at = source_.partner(at).value_or(source_.size()) + 1)
      is_variable = is_variable || reads_variable(at + 1, "]");
    return is_variable && (source_.is(at, "{") || source_.spells(at, "={"));
  }

  /// Whether the expression from `first` up to `end` or a comma names a variable. The arguments of
  /// `sizeof`, of a macro or of a function may not be evaluated, so they do not count.
  bool reads_variable(int first, std::string_view end) const {
    for (int at = first; at < source_.size() && !source_.is_any(at, {end, ",", ";"}); ++at) {
      if (!source_.is_name(at)) continue;
      if (source_.is(at + 1, "(")) {
        at = source_.partner(at + 1).value_or(source_.size());
      } else if (!source_.is_any(at - 1, {"sizeof", "."}) && !source_.spells(at - 2, "::") &&
                 is_variable(source_[at].text)) {
        return true;
      }
    }
    return false;
  }

  bool is_variable(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->names.find(name); found != scope->names.end())
        return found->second;
    }
    return false;
  }

  const Source& source_;
  std::vector<Scope> scopes_{1};
  /// Those of the function, template or loop whose body the next brace opens.
  Names parameters_;
};

}  // namespace

std::vector<int> find_initialized_variable_arrays(const Source& source,
                                                  const std::vector<bool>& is_compiled) {
  VariableArraySearch search(source);
  std::vector<int> names;
  for (int at = 0; at < source.size(); ++at) {
    if (is_compiled[at] && source[at].directive < 0 && search.visit(at)) names.push_back(at);
  }
  return names;
}

}  // namespace opdock::hipify
