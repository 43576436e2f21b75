#include "schema/json_field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "schema/suggest.hpp"

namespace opdock::schema {
namespace {

constexpr int max_depth = 32;

// What a generated name cannot be: keywords, standard macros and types. Each is between spaces.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl"
    " concept const consteval constexpr constinit continue decltype default delete do double else"
    " enum explicit export extern false float for friend goto if inline int long mutable namespace"
    " new noexcept not not_eq nullptr operator or or_eq private protected public register requires"
    " restrict return short signed sizeof static struct switch template this throw true try typedef"
    " typeid typename union unsigned using virtual void volatile while xor xor_eq"
    " char8_t char16_t char32_t co_await co_return co_yield const_cast dynamic_cast"
    " reinterpret_cast static_assert static_cast thread_local typeof wchar_t"
    " assert errno int32_t int64_t linux offsetof stderr stdin stdout uint32_t unix ";

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  names.reserve(all_dtypes.size());
  for (const NamedDType& known : all_dtypes) names.emplace_back(known.name);
  return names;
}

/// A message quotes the file, whose control characters would hide in it or cut it short.
std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += byte < ' ' ? fmt::format("\\u{:04x}", byte) : std::string(1, letter);
  }
  return result;
}

}  // namespace

Json parse_json(std::string_view text, const std::string& source) {
  // A stream, because the parser tells its callback no position.
  std::istringstream stream{std::string(text)};
  const auto fail = [&](size_t position, const std::string& problem) {
    const std::string_view before = text.substr(0, position);
    const auto line = 1 + std::count(before.begin(), before.end(), '\n');
    return Error(OD_INVALID_FILE, fmt::format("{}:{}: {}", source, line, problem));
  };
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    throw fail(0, "it is UTF-16 or UTF-32; save it as UTF-8");
  }
  const auto position = [&] { return static_cast<size_t>(stream.tellg()); };
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > max_depth) throw fail(position(), fmt::format("nested deeper than {}", max_depth));
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key &&
        !open_objects.back().insert(parsed.get<std::string>()).second) {
      throw fail(position(), fmt::format("the key {} appears twice; keep one", parsed.dump()));
    }
    return true;
  };
  try {
    return Json::parse(stream, watch);
  } catch (const Json::parse_error& error) {
    const std::string_view message = error.what();
    throw fail(error.byte - 1, fmt::format("not JSON{}", message.substr(message.find(": "))));
  } catch (const Json::out_of_range&) {
    // The parser has read one letter past the number, which may be a line end.
    throw fail(position() - 1, "a number is too large");
  }
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name[0] >= 'a' && name[0] <= 'z' && name.back() != '_' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos &&
         name.find("__") == std::string::npos && !name.starts_with("od_") &&
         reserved_words.find(fmt::format(" {} ", name)) == std::string::npos;
}

void Field::fail(const std::string& problem) const {
  const std::string field = path_.empty() ? "" : fmt::format(" field '{}':", path_);
  throw Error(OD_INVALID_FILE, place_ + ":" + printable(field + " " + problem));
}

void Field::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  const std::string found = json_->is_object()  ? "an object"
                            : json_->is_array() ? "a list"
                                                : json_->dump();
  fail(fmt::format("wanted {}, found {}", wanted, found));
}

Field Field::child(const Json& json, const std::string& step) const {
  Field field(json, place_);
  field.path_ = path_.empty() || step.starts_with('[') ? path_ + step : path_ + "." + step;
  return field;
}

std::vector<std::string> Field::keys() const {
  expect(json_->is_object(), "an object");
  std::vector<std::string> keys;
  for (const auto& item : json_->items()) keys.push_back(item.key());
  return keys;
}

void Field::allow_only(const std::vector<std::string>& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::find(keys, key) == keys.end()) {
      at(key).fail("no such field" + suggestion_and_list(key, keys));
    }
  }
}

std::optional<Field> Field::find(const std::string& key) const {
  expect(json_->is_object(), "an object");
  const auto found = json_->find(key);
  if (found == json_->end()) return std::nullopt;
  return child(*found, key);
}

Field Field::at(const std::string& key) const {
  if (std::optional<Field> found = find(key)) return *std::move(found);
  child(*json_, key).fail("it is missing; add it");
}

std::vector<Field> Field::items() const {
  expect(json_->is_array(), "a list");
  std::vector<Field> items;
  for (const Json& item : *json_) items.push_back(child(item, fmt::format("[{}]", items.size())));
  return items;
}

bool Field::boolean() const {
  expect(json_->is_boolean(), "true or false");
  return json_->get<bool>();
}

bool Field::flag(const std::string& key) const {
  const std::optional<Field> found = find(key);
  return found && found->boolean();
}

int64_t Field::integer() const {
  const bool too_large = json_->is_number_unsigned() && json_->get<uint64_t>() > INT64_MAX;
  expect(json_->is_number_integer() && !too_large, "an integer of 64 bits");
  return json_->get<int64_t>();
}

double Field::number() const {
  expect(json_->is_number(), "a number");
  return json_->get<double>();
}

std::string Field::string() const {
  expect(json_->is_string(), "a string");
  return json_->get<std::string>();
}

std::string Field::identifier() const {
  expect(is_identifier(string()),
         "a name in snake_case that C, C++ and opdock (od_) do not reserve");
  return string();
}

size_t Field::choice(const std::vector<std::string>& choices) const {
  const std::string name = string();
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) {
    fail(fmt::format("'{}' is unknown{}", name, suggestion_and_list(name, choices)));
  }
  return static_cast<size_t>(found - choices.begin());
}

DType Field::dtype() const { return all_dtypes.at(choice(dtype_names())).dtype; }

std::vector<DType> Field::dtypes() const {
  std::vector<std::string> allowed = dtype_names();
  allowed.insert(allowed.end(), {"integer", "float"});
  std::set<std::string, std::less<>> named;
  for (const Field& item : items()) named.insert(allowed[item.choice(allowed)]);
  std::vector<DType> dtypes;
  for (const auto& [dtype, name] : all_dtypes) {
    if (named.contains(name) || (is_integer(dtype) && named.contains("integer")) ||
        (is_float(dtype) && named.contains("float"))) {
      dtypes.push_back(dtype);
    }
  }
  if (dtypes.empty()) fail("the list is empty; name at least one dtype");
  return dtypes;
}

void Field::check_version(int64_t newest) const {
  const Field version = at("version");
  if (version.integer() < 1) version.fail(fmt::format("versions start at 1; write {}", newest));
  if (version.integer() > newest) {
    version.fail(fmt::format("this opdock reads versions up to {}, not {}; use a newer opdock",
                             newest, version.integer()));
  }
}

}  // namespace opdock::schema
