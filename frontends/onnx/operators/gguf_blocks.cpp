// DequantizePacked, which reads the block formats of GGUF files. Each format is sorted into the
// arguments of `dequantize_blocks`, so that a product can read a weight without expanding it.
#include <fmt/core.h>

#include <cmath>

#include "operators/bit_packing.hpp"
#include "operators/conversion.hpp"

namespace opdock::onnx {
namespace {
namespace gguf {

/// An element is (number - zero_point) * scale + offset. Each tensor has a row for each block, and
/// the scales and offsets of a row serve equal parts of it.
struct Parts {
  /// u8, of which each fits in `bits`: 2, 4 or 8.
  Tensor numbers;
  int bits;
  int zero_point;
  Tensor scales;
  /// Absent in most formats.
  Tensor offsets{};
};

/// The fields of all blocks at once, as matrices with a row for each. Places count bytes.
class Blocks {
 public:
  Blocks(Tensor rows, Device host) : rows_(std::move(rows)), host_(host) {}

  Tensor bytes(int64_t place, int64_t count) const { return slice(rows_, 1, place, place + count); }
  Tensor f16(int64_t place) const {
    return bitcast(regroup_bits(bytes(place, 2), 8, 16, 1), DType::f16);
  }
  Tensor f32(int64_t place) const {
    return bitcast(regroup_bits(bytes(place, 4), 8, 32, 1), DType::f32);
  }
  /// Signed bytes, plus 128.
  Tensor biased(int64_t place, int64_t count) const {
    return bitwise_xor(bytes(place, count), 128);
  }

  /// Numbers of so many bits. Each `run` of bytes gives the lowest field of all its bytes, then the
  /// next field of each, and so on.
  Tensor fields(int64_t place, int64_t count, int bits, int64_t run) const {
    const Tensor runs = reshape(bytes(place, count), {rows_.shape()[0], count / run, 1, run});
    const Tensor shifts = padded_to_rank(iota(8 / bits, DType::u8, host_) * bits, 2);
    return flattened(bitwise_and(shift_right(runs, shifts), (1 << bits) - 1), 1);
  }

  /// The f16 at `place`, times small integers.
  Tensor scaled(int64_t place, const Tensor& factors, int zero_point = 0) const {
    return cast(f16(place), DType::f32) * (cast(factors, DType::f32) - zero_point);
  }

  template <class T>
  Tensor looked_up(const std::vector<T>& table, const Tensor& codes) const {
    return take(tensor(table, host_), cast(codes, DType::i64));
  }

 private:
  Tensor rows_;
  Device host_;
};

/// Five bits: a word with the highest bit of each number, and then the low four.
Tensor five_bit_numbers(const Blocks& b, int64_t place) {
  return b.fields(place, 4, 1, 1) * 16 + b.fields(place + 4, 16, 4, 16);
}

/// Eight scales and eight offsets of six bits share twelve bytes. The first four of each lie in a
/// byte of their own, whose spare bits complete the last four.
Parts with_six_bit_scales(const Blocks& b, const Tensor& numbers, int bits) {
  const auto factors = [&](int64_t place, const Tensor& low_bits) {
    const Tensor own = b.bytes(place, 4);
    return concat({bitwise_and(own, 63), trunc_div(own, 64) * 16 + low_bits}, 1);
  };
  const Tensor shared = b.bytes(12, 4);
  return {numbers, bits, 0, b.scaled(0, factors(4, bitwise_and(shared, 15))),
          -b.scaled(2, factors(8, trunc_div(shared, 16)))};
}

/// For codes of four bits that stand for integers which are not evenly spaced.
Parts with_levels(const Blocks& b, const Tensor& codes, const std::vector<int8_t>& levels,
                  const Tensor& scales) {
  std::vector<uint8_t> biased(levels.size());
  std::ranges::transform(levels, biased.begin(),
                         [](int8_t level) { return static_cast<uint8_t>(level + 128); });
  return {b.looked_up(biased, codes), 8, 128, scales};
}

Parts nonlinear(const Blocks& b, const Tensor& codes, const Tensor& scales) {
  return with_levels(
      b, codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, scales);
}

/// The levels are twice the values of float4e2m1, so `halved_scale` is half of what a byte means.
Parts of_float4(const Blocks& b, const Tensor& codes, const Tensor& scale_codes,
                float (*halved_scale)(int)) {
  std::vector<float> scales(256);
  for (int code = 0; code < 256; ++code) scales[code] = halved_scale(code);
  return with_levels(b, codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
                     b.looked_up(scales, scale_codes));
}

float halved_power_of_two(int code) { return std::ldexp(1.0F, code - 128); }

/// float8e4m3fn without its sign, and with 0 for its positive NaN.
float halved_float8(int code) {
  if (code == 127) return 0;
  const int exponent = code >> 3 & 15;
  return std::ldexp(static_cast<float>((code & 7) + (exponent != 0 ? 8 : 0)),
                    std::max(exponent, 1) - 11);
}

/// A byte is a fraction of 256 whose leading digits in base 3 are the numbers.
Parts ternary(const Blocks& b) {
  std::vector<Tensor> digits;
  for (const auto& [place, count, in_a_byte] : {std::array{0, 32, 5}, {32, 16, 5}, {48, 4, 4}}) {
    for (int digit = 0, power = 1; digit < in_a_byte; ++digit, power *= 3)
      digits.push_back(b.bytes(place, count) * power);
  }
  return {cast(trunc_div(cast(concat(digits, 1), DType::i32) * 3, 256), DType::u8), 2, 1,
          b.f16(52)};
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  /// Null for the formats that index a codebook of vectors.
  Parts (*read)(const Blocks&) = nullptr;
};

// clang-format off
constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, [](const Blocks& b) {
       return Parts{b.fields(2, 16, 1, 1) * 2, 2, 1, b.f16(0)}; }},
    {"gguf:q2_0", 64, 18, [](const Blocks& b) {
       return Parts{b.fields(2, 16, 2, 1), 2, 1, b.f16(0)}; }},
    {"gguf:q4_0", 32, 18, [](const Blocks& b) {
       return Parts{b.fields(2, 16, 4, 16), 4, 8, b.f16(0)}; }},
    {"gguf:q4_1", 32, 20, [](const Blocks& b) {
       return Parts{b.fields(4, 16, 4, 16), 4, 0, b.f16(0), b.f16(2)}; }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) {
       return Parts{five_bit_numbers(b, 2), 8, 16, b.f16(0)}; }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) {
       return Parts{five_bit_numbers(b, 4), 8, 0, b.f16(0), b.f16(2)}; }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) {
       return Parts{b.biased(2, 32), 8, 128, b.f16(0)}; }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) {
       return Parts{b.biased(4, 32), 8, 128, b.f16(0)}; }},
    {"gguf:q2_k", 256, 84, [](const Blocks& b) {
       return Parts{b.fields(16, 64, 2, 32), 2, 0, b.scaled(80, bitwise_and(b.bytes(0, 16), 15)),
                    -b.scaled(82, trunc_div(b.bytes(0, 16), 16))}; }},
    {"gguf:q3_k", 256, 110, [](const Blocks& b) {
       return Parts{b.fields(0, 32, 1, 32) * 4 + b.fields(32, 64, 2, 32), 4, 4,
                    b.scaled(108, b.fields(104, 4, 2, 4) * 16 + b.fields(96, 8, 4, 8), 32)}; }},
    {"gguf:q4_k", 256, 144, [](const Blocks& b) {
       return with_six_bit_scales(b, b.fields(16, 128, 4, 32), 4); }},
    {"gguf:q5_k", 256, 176, [](const Blocks& b) {
       return with_six_bit_scales(b, b.fields(16, 32, 1, 32) * 16 + b.fields(48, 128, 4, 32), 8); }},
    {"gguf:q6_k", 256, 210, [](const Blocks& b) {
       return Parts{b.fields(128, 64, 2, 32) * 16 + b.fields(0, 128, 4, 64), 8, 32,
                    b.scaled(208, b.biased(192, 16), 128)}; }},
    {"gguf:q8_k", 256, 292, [](const Blocks& b) {
       return Parts{b.biased(4, 256), 8, 128, b.f32(0)}; }},
    {"gguf:iq4_nl", 32, 18, [](const Blocks& b) {
       return nonlinear(b, b.fields(2, 16, 4, 16), b.f16(0)); }},
    {"gguf:iq4_xs", 256, 136, [](const Blocks& b) {
       return nonlinear(b, b.fields(8, 128, 4, 16),
                        b.scaled(0, b.fields(2, 2, 2, 1) * 16 + b.fields(4, 4, 4, 1), 32)); }},
    {"gguf:tq1_0", 256, 54, ternary},
    {"gguf:tq2_0", 256, 66, [](const Blocks& b) {
       return Parts{b.fields(0, 64, 2, 32), 2, 1, b.f16(64)}; }},
    {"gguf:mxfp4", 32, 17, [](const Blocks& b) {
       return of_float4(b, b.fields(1, 16, 4, 16), b.bytes(0, 1), halved_power_of_two); }},
    {"gguf:nvfp4", 64, 36, [](const Blocks& b) {
       return of_float4(b, b.fields(4, 32, 4, 8), b.bytes(0, 4), halved_float8); }},
    {"gguf:iq1_s", 256, 50},
    {"gguf:iq1_m", 256, 56},
    {"gguf:iq2_xxs", 256, 66},
    {"gguf:iq2_xs", 256, 74},
    {"gguf:iq2_s", 256, 82},
    {"gguf:iq3_xxs", 256, 98},
    {"gguf:iq3_s", 256, 110},
};
// clang-format on

const Format& format_of(const Attributes& attributes) {
  const std::string name = attributes.text("format", "");
  const Format* format = std::ranges::find(formats, name, &Format::name);
  if (format == std::end(formats))
    reject(fmt::format("the standard has no format '{}'; one that it has is 'gguf:q4_0'", name));
  if (format->read == nullptr) unsupported(fmt::format("the format '{}'", name));
  return *format;
}

void check(const Attributes& attributes) {
  const Format& format = format_of(attributes);
  if (!is_float(attributes.dtype("output_dtype", DType::f32)))
    reject("output_dtype must be a floating-point type");
  const std::vector<int64_t> shape = attributes.integers("shape");
  double count = 1;
  for (const int64_t extent : shape) count *= static_cast<double>(std::max<int64_t>(extent, 1));
  if (shape.empty() || std::ranges::min(shape) < 0 || count > 0x1p56 ||
      shape.back() % format.elements != 0) {
    reject(fmt::format("shape is {}, but must be a tensor's, and end in a multiple of {}",
                       to_string(shape), format.elements));
  }
}

/// The same parts, but with their numbers packed into bytes.
Parts packed_parts(const Format& format, const Tensor& blocks, Device host) {
  Parts parts = format.read(Blocks(blocks, host));
  parts.numbers = regroup_bits(parts.numbers, parts.bits, 8, format.elements * parts.bits / 8);
  return parts;
}

/// The same for a constant. The core defers only short chains of calls on weights, and a product
/// must still find `dequantize_blocks` among those. So the parts are computed now, and become
/// weights themselves. A few blocks at a time keep the temporaries small.
Parts packed_weights(const Format& format, const Tensor& blocks, Device host) {
  const int64_t step = (int64_t{1} << 20) / format.elements;
  constexpr std::array members{&Parts::numbers, &Parts::scales, &Parts::offsets};
  std::array<std::vector<Tensor>, members.size()> pieces;
  Parts parts{};
  for (int64_t first = 0; first < blocks.shape()[0]; first += step) {
    parts = packed_parts(format, slice(blocks, 0, first, first + step), host);
    for (size_t i = 0; i < members.size(); ++i) {
      const Tensor& piece = parts.*members[i];
      if (!piece) continue;
      pieces[i].push_back(weight(piece.shape(), piece.dtype(), host,
                                 [&](std::span<std::byte> target) { piece.read(target); }));
    }
  }
  for (size_t i = 0; i < members.size(); ++i) {
    if (!pieces[i].empty()) parts.*members[i] = concat(pieces[i]);
  }
  return parts;
}

/// From packed parts. The result is in row-major order, but not yet in the node's shape.
Tensor dequantized(const NodeCall& call, const Parts& parts, int64_t rows, DType dtype) {
  // The standard multiplies in f32, and rounds once. That is also what a product in f16 gives.
  const bool stays_half = dtype == DType::f16 && parts.scales.dtype() == dtype && !parts.offsets;
  const Tensor scales =
      reshape(as_dtype(parts.scales, stays_half ? dtype : DType::f32), {rows, -1});
  Tensor zero_points;
  if (parts.zero_point != 1 << (parts.bits - 1))
    zero_points = expand(call.scalar(parts.zero_point, DType::u8), scales.shape());
  Tensor y = dequantize_blocks(reshape(parts.numbers, {rows, scales.shape()[1], -1}), scales,
                               zero_points, parts.bits);
  if (!parts.offsets) return y;
  return reshape(y, {scales.element_count(), -1}) +
         reshape(as_dtype(parts.offsets, DType::f32), {-1, 1});
}

Results translate(const NodeCall& call) {
  const Format& format = format_of(call);
  const Tensor& x = call.input(0);
  const std::vector<int64_t> shape = call.integers("shape");
  const DType dtype = call.dtype("output_dtype", DType::f32);
  const int64_t count = element_count(shape) / format.elements;
  if (x.dtype() != DType::u8 || x.shape() != Ints{count * format.bytes}) {
    reject(fmt::format("for {} in {}, the input must be u8[{}], but is {}{}", to_string(shape),
                       format.name, count * format.bytes, name_of(x.dtype()),
                       to_string(x.shape())));
  }
  if (count == 0) return {expand(call.scalar(0, dtype), shape)};
  const Tensor blocks = reshape(x, {count, format.bytes});
  const Parts parts = x.is_placeholder() ? packed_parts(format, blocks, call.host())
                                         : packed_weights(format, blocks, call.host());
  const int64_t rows = element_count(shape) / shape.back();
  return {as_dtype(reshape(dequantized(call, parts, rows, dtype), shape), dtype)};
}

}  // namespace gguf
}  // namespace

Translations gguf_block_translations() {
  static constexpr Translation table[] = {
      {"DequantizePacked",
       29,
       gguf::translate,
       {Use::data},
       "format output_dtype shape",
       gguf::check},
  };
  return table;
}

}  // namespace opdock::onnx
