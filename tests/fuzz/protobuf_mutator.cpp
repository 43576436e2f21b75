// Changing bytes rarely makes a field longer, since the lengths around it would have to follow. So
// half of the mutations change one field, and write its enclosing messages anew.
#include <algorithm>
#include <array>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace {

struct Field {
  std::string whole;
  uint32_t key;
  std::string content;
};

/// Empty unless it is a message.
std::vector<Field> fields_of(const std::string& message) try {
  std::vector<Field> fields;
  const char* start = message.data();
  for (protozero::pbf_reader reader(message); reader.next();) {
    Field field{.key = reader.tag_and_type()};
    if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      field.content = reader.get_bytes();
    } else {
      reader.skip();
    }
    field.whole.assign(start, reader.data().data());
    start = reader.data().data();
    fields.push_back(field);
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string varint(uint64_t number) {
  std::string text;
  protozero::add_varint_to_buffer(&text, number);
  return text;
}

int64_t edgy_integer(std::mt19937& random) {
  if (random() % 2 == 0) return static_cast<int64_t>(random() % 12) - 4;
  const int64_t edge =
      INT64_MAX >> std::array{0, 0, 1, 2, 23, 31, 32, 33, 43, 47, 53}[random() % 11];
  return random() % 3 == 0 ? -edge - 1 : edge;
}

std::string mutated(std::string message, std::mt19937& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) {
    const int64_t number = edgy_integer(random);
    if (message.empty() || message.size() % sizeof(number) != 0) return message + varint(number);
    return message.replace(random() % message.size() / 8 * 8, 8,
                           reinterpret_cast<const char*>(&number), 8);
  }
  // The longer of two, to get past the model's few small fields.
  Field& field = *std::max(&fields[random() % fields.size()], &fields[random() % fields.size()],
                           [](Field* a, Field* b) { return a->whole.size() < b->whole.size(); });
  const auto type = static_cast<protozero::pbf_wire_type>(field.key % 8);
  if (random() % 10 == 0) {
    field.whole += random() % 2 == 0 ? field.whole : fields[random() % fields.size()].whole;
  } else if (random() % 10 == 0) {
    field.whole.clear();
  } else if (type == protozero::pbf_wire_type::varint) {
    field.whole = varint(field.key) + varint(edgy_integer(random));
  } else if (type == protozero::pbf_wire_type::length_delimited) {
    const std::string content = mutated(field.content, random);
    field.whole = varint(field.key) + varint(content.size()) + content;
  }
  message.clear();
  for (const Field& each : fields) message += each.whole;
  return message;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 2 == 0) {
    const std::string changed = mutated({data, data + size}, random);
    if (changed.size() <= capacity) return std::ranges::copy(changed, data).out - data;
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
