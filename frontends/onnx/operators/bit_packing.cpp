// Pack and Unpack.
#include "operators/bit_packing.hpp"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {

DType unsigned_dtype_for(int bits) {
  if (bits <= 16) return bits <= 8 ? DType::u8 : DType::u16;
  return bits <= 32 ? DType::u32 : DType::u64;
}

int64_t parts_to_cover(int64_t extent, int64_t part) { return (extent + part - 1) / part; }

/// A matrix with its rows cut, or filled up with zeros.
Tensor with_row_length(const Tensor& x, int64_t length) {
  const int64_t missing = length - x.shape()[1];
  if (missing == 0) return x;
  return missing > 0 ? pad(x, {0, 0, 0, missing}) : slice(x, 1, 0, length);
}

/// So many codes are the digits of one number, and such numbers are packed without gaps.
struct PackedGroups {
  explicit PackedGroups(const Attributes& attributes) {
    if (attributes.has("bits") == attributes.has("radix") ||
        attributes.has("radix") != attributes.has("group_size"))
      reject("it needs either bits, or both radix and group_size");
    if (attributes.has("bits")) {
      const int64_t bits = attributes.integer("bits");
      if (bits < 1 || bits > 8) reject(fmt::format("bits is {}, but must be from 1 to 8", bits));
      radix = int64_t{1} << bits;
    } else {
      radix = attributes.integer("radix");
      size = attributes.integer("group_size");
    }
    if (radix < 2 || radix > 256 || size < 1) {
      reject(fmt::format("radix is {} and group_size {}, but they must be 2 to 256, and 1 or more",
                         radix, size));
    }
    int64_t power = 1;
    while (std::ssize(place_values) < size) {
      if (power > std::numeric_limits<int64_t>::max() / radix)
        reject(fmt::format("a group of {} digits in radix {} does not fit i64", size, radix));
      place_values.push_back(std::exchange(power, power * radix));
    }
    width = static_cast<int>(std::bit_width(static_cast<uint64_t>(power - 1)));
  }

  int64_t groups_for(int64_t codes) const { return parts_to_cover(codes, size); }
  int64_t words_for(int64_t codes, int word_bits) const {
    return parts_to_cover(groups_for(codes) * width, word_bits);
  }

  int64_t radix = 0;
  int64_t size = 1;
  /// The bits of a group.
  int width = 0;
  std::vector<int64_t> place_values;
};

int bits_of_word(DType dtype) {
  if (dtype != DType::u8 && dtype != DType::u32)
    reject(fmt::format("packed words must be u8 or u32, not {}", name_of(dtype)));
  return dtype == DType::u8 ? 8 : 32;
}

void check_unpack(const Attributes& attributes) { PackedGroups{attributes}; }

void check_pack(const Attributes& attributes) {
  check_unpack(attributes);
  bits_of_word(attributes.dtype("output_type", DType::u8));
}

/// Lets `change` turn each sequence along the node's axis, as a row of a matrix, into `length`
/// elements of `dtype`.
template <class Change>
Tensor with_packed_axis_changed(const NodeCall& call, int64_t length, DType dtype,
                                const Change& change) {
  const int64_t axis = call.integer("axis", -1);
  const Tensor x = transpose(call.input(0), axis, -1);
  std::vector<int64_t> shape = x.shape().to_vector();
  shape.back() = length;
  const Tensor y = x.element_count() == 0 ? expand(call.scalar(0, dtype), shape)
                                          : reshape(change(flattened(x, shape.size() - 1)), shape);
  return transpose(y, axis, -1);
}

int64_t packed_axis_extent(const NodeCall& call) {
  return call.input(0).shape()[axis_index(call.integer("axis", -1), call.input(0).rank())];
}

Results pack_node(const NodeCall& call) {
  if (call.input(0).dtype() != DType::u8)
    reject(fmt::format("the codes must be u8, not {}", name_of(call.input(0).dtype())));
  const PackedGroups format(call);
  const DType dtype = call.dtype("output_type", DType::u8);
  const int64_t groups = format.groups_for(packed_axis_extent(call));
  const int64_t words = format.words_for(packed_axis_extent(call), bits_of_word(dtype));
  return {with_packed_axis_changed(call, words, dtype, [&](const Tensor& rows) {
    // Looking the codes up checks their range. A larger one would spoil its neighbours.
    Tensor numbers = take(iota(format.radix, DType::u8, call.host()), cast(rows, DType::i64));
    if (format.size > 1) {
      const Tensor digits = reshape(with_row_length(numbers, groups * format.size),
                                    {rows.shape()[0], groups, format.size});
      numbers = sum(digits * tensor(format.place_values, call.host()), {2});
    }
    return regroup_bits(numbers, format.width, bits_of_word(dtype), words);
  })};
}

Results unpack_node(const NodeCall& call) {
  const PackedGroups format(call);
  const int word_bits = bits_of_word(call.input(0).dtype());
  const auto count = known_number<int64_t>(call, 1);
  if (count < 0 || count > int64_t{1} << 58)
    reject(fmt::format("count is {}, but must be from 0 to 2^58", count));
  if (packed_axis_extent(call) != format.words_for(count, word_bits)) {
    reject(fmt::format("{} codes take {} words, but the input has {} along the axis", count,
                       format.words_for(count, word_bits), packed_axis_extent(call)));
  }
  return {with_packed_axis_changed(call, count, DType::u8, [&](const Tensor& rows) {
    Tensor numbers = regroup_bits(rows, word_bits, format.width, format.groups_for(count));
    if (format.size == 1) return numbers;
    const Tensor places = tensor(format.place_values, {format.size}, numbers.dtype(), call.host());
    const Tensor digits = trunc_mod(trunc_div(padded_to_rank(numbers, 3), places), format.radix);
    return with_row_length(flattened(as_dtype(digits, DType::u8), 1), count);
  })};
}

}  // namespace

Tensor regroup_bits(const Tensor& x, int from, int to, int64_t count) {
  // The boundaries of both widths meet again after each period.
  const int period = std::lcm(from, to);
  const int64_t rows = x.shape()[0];
  const int64_t periods = parts_to_cover(count, period / to);
  const DType wide = unsigned_dtype_for(std::max(from, to));
  const Tensor sources = reshape(as_dtype(with_row_length(x, periods * (period / from)), wide),
                                 {rows, periods, period / from});
  std::vector<Tensor> numbers;
  for (int start = 0; start < period; start += to) {
    Tensor number;
    for (int source = start / from; source * from < start + to; ++source) {
      Tensor part = slice(sources, 2, source, source + 1);
      const int shift = source * from - start;
      if (shift > 0) part = part * (int64_t{1} << shift);
      if (shift < 0) part = trunc_div(part, int64_t{1} << -shift);
      number = number ? bitwise_or(number, part) : part;
    }
    if ((start + to) % from != 0)
      number = bitwise_and(number, static_cast<int64_t>((uint64_t{1} << to) - 1));
    numbers.push_back(as_dtype(number, unsigned_dtype_for(to)));
  }
  const Tensor joined = numbers.size() == 1 ? numbers[0] : concat(numbers, 2);
  return with_row_length(flattened(joined, 1), count);
}

Translations bit_packing_translations() {
  using enum Use;
  static constexpr Translation table[] = {
      {"Pack", 29, pack_node, {data}, "axis bits group_size output_type radix", check_pack},
      {"Unpack", 29, unpack_node, {data, known}, "axis bits group_size radix", check_unpack},
  };
  return table;
}

}  // namespace opdock::onnx
