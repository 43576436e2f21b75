// The operators of ai.onnx.ml that take or give maps. A map that is read comes from the caller, so
// the executor runs those nodes, on the host. See Note [Containers].
#include <fmt/core.h>

#include <charconv>
#include <numeric>
#include <unordered_map>

#include "operators/choice.hpp"
#include "operators/class_labels.hpp"
#include "operators/conversion.hpp"
#include "reading/string_table.hpp"

namespace opdock::onnx {
namespace {

void check_zip_map(const Attributes& attributes) { class_count(attributes); }

/// See ValueKind::map_rows.
Results zip_map(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const int64_t count = class_count(call);
  if (x.dtype() != DType::f32 || x.rank() < 1 || x.rank() > 2 || x.shape()[x.rank() - 1] != count) {
    reject(fmt::format("the input must be f32, with a column for each of {} labels, but is {}{}",
                       count, name_of(x.dtype()), to_string(x.shape())));
  }
  return {x.rank() == 2 ? x : reshape(x, {1, count})};
}

/// A row of `length` zeros, with elements of `values` at some places.
class SparseRow {
 public:
  SparseRow(const Tensor& values, int64_t length)
      : source_(values), size_(size_of(values.dtype())), values_(values.byte_count()) {
    values.read(values_);
    bytes_.resize(static_cast<size_t>(length) * size_);
  }
  void put(size_t place, size_t value) {
    std::copy_n(&values_[value * size_], size_, &bytes_[place * size_]);
  }
  Tensor finish() const {
    return from_bytes(bytes_, {1, static_cast<int64_t>(bytes_.size() / size_)}, source_.dtype(),
                      source_.device());
  }

 private:
  Tensor source_;
  size_t size_;
  std::vector<std::byte> values_;
  std::vector<std::byte> bytes_;
};

/// The columns of each word.
using Vocabulary = std::unordered_multimap<int64_t, size_t>;

std::any prepare_vocabulary(const Attributes& attributes) {
  std::vector<int64_t> words = attributes.integers("int64_vocabulary");
  const Ints strings = attributes.string_codes("string_vocabulary");
  if (words.empty() == strings.empty())
    reject("its vocabulary must be given, either as strings or as integers");
  if (words.empty()) words = strings.to_vector();
  Vocabulary vocabulary;
  for (size_t column = 0; column < words.size(); ++column)
    vocabulary.emplace(words[column], column);
  return vocabulary;
}

bool vectorizer_gives_strings(const Attributes& attributes, const ValueType& input) {
  if (input.has_string_keys == attributes.string_codes("string_vocabulary").empty())
    reject("its vocabulary must have the type of the map's keys");
  return input.has_strings;
}

NodeValue dict_vectorizer(const NodeCall& call) {
  const Map& map = call.value(0).as<Map>();
  const auto& vocabulary = call.prepared<Vocabulary>();
  SparseRow row(map.values, std::ssize(vocabulary));
  for (size_t i = 0; i < map.keys.size(); ++i) {
    for (auto [word, end] = vocabulary.equal_range(map.keys[i]); word != end; ++word)
      row.put(word->second, i);
  }
  return row.finish();
}

enum class MapCast : uint8_t { to_float, to_string, to_int64 };

MapCast map_cast_of(const Attributes& attributes) {
  return choice_of(attributes, "cast_to", MapCast::to_float, {"TO_FLOAT", "TO_STRING", "TO_INT64"});
}

/// The length of the result if the keys are places in it; else they only give the order.
std::optional<int64_t> sparse_length_of(const Attributes& attributes) {
  enum class Form : uint8_t { dense, sparse };
  if (choice_of(attributes, "map_form", Form::dense, {"DENSE", "SPARSE"}) == Form::dense) return {};
  constexpr int64_t longest = 1 << 24;
  const int64_t length = attributes.integer("max_map", 1);
  if (length < 1 || length > longest)
    reject(fmt::format("max_map is {}, but must be from 1 to {}", length, longest));
  return length;
}

bool cast_map_gives_strings(const Attributes& attributes, const ValueType& input) {
  if (input.has_string_keys) reject("the map's keys must be integers");
  sparse_length_of(attributes);
  return map_cast_of(attributes) == MapCast::to_string;
}

template <class Number>
Tensor parsed_values(const Map& map) {
  std::vector<Number> numbers;
  for (const int64_t code : map.values.values<int64_t>()) {
    const std::string& text = map.strings->text_of(code);
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, numbers.emplace_back());
    if (error == std::errc() && stop == end) continue;
    reject(fmt::format("the string of the key {} is no {}", map.keys[numbers.size() - 1],
                       name_of(dtype_of<Number>)));
  }
  return tensor(numbers, map.values.device());
}

Tensor cast_values(const Map& map, bool has_strings, MapCast target) {
  if (target == MapCast::to_float)
    return has_strings ? parsed_values<float>(map) : as_dtype(map.values, DType::f32);
  if (target == MapCast::to_int64)
    return has_strings ? parsed_values<int64_t>(map) : as_dtype(map.values, DType::i64);
  if (has_strings) return map.values;
  std::vector<int64_t> codes;
  // With six decimals, as ONNX Runtime writes them.
  for (const float number : as_dtype(map.values, DType::f32).values<float>())
    codes.push_back(map.strings->code_of(fmt::format("{:f}", number)));
  return tensor(codes, map.values.device());
}

NodeValue cast_map(const NodeCall& call) {
  const Map& map = call.value(0).as<Map>();
  const std::optional<int64_t> length = sparse_length_of(call);
  SparseRow row(cast_values(map, call.node().reads_strings, map_cast_of(call)),
                length.value_or(std::ssize(map.keys)));
  std::vector<size_t> order(map.keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return map.keys[i]; });
  for (size_t rank = 0; rank < order.size(); ++rank) {
    const int64_t key = map.keys[order[rank]];
    if (length && (key < 0 || key >= *length)) {
      throw Error(OD_OUT_OF_RANGE,
                  fmt::format("the key {} is out of range, since max_map is {}", key, *length));
    }
    row.put(length ? static_cast<size_t>(key) : rank, order[rank]);
  }
  return row.finish();
}

}  // namespace

Translations map_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {.type = "CastMap",
       .since = 1,
       .inputs = {map},
       .attributes = "cast_to map_form max_map",
       .domain = classical_domain,
       .on_containers = cast_map,
       .gives_strings = cast_map_gives_strings},
      {.type = "DictVectorizer",
       .since = 1,
       .inputs = {map},
       .attributes = "int64_vocabulary string_vocabulary",
       .domain = classical_domain,
       .prepare = prepare_vocabulary,
       .on_containers = dict_vectorizer,
       .gives_strings = vectorizer_gives_strings},
      {.type = "ZipMap",
       .since = 1,
       .translate = zip_map,
       .inputs = {data},
       .attributes = "classlabels_int64s classlabels_strings",
       .check = check_zip_map,
       .domain = classical_domain,
       .gives = ValueKind::map_rows},
  };
  return table;
}

}  // namespace opdock::onnx
