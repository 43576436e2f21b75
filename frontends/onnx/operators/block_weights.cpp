// Weights that are quantized in blocks, with 2, 4 or 8 bits for each element.
#include <fmt/core.h>

#include "operators/quantization.hpp"

namespace opdock::onnx {
namespace {

int64_t blocks_for(int64_t extent, int64_t block_size) {
  return (extent + block_size - 1) / block_size;
}

Tensor with_last_axis(const Tensor& x, int64_t extent) {
  std::vector<int64_t> shape = x.shape().to_vector();
  shape.back() /= extent;
  shape.push_back(extent);
  return reshape(x, shape);
}

Tensor with_last_axes_joined(const Tensor& x) {
  std::vector<int64_t> shape(x.shape().begin(), x.shape().end() - 1);
  shape.back() *= x.shape().back();
  return reshape(x, shape);
}

/// With zeros, up to `extent` along the last axis.
Tensor filled_up(const Tensor& x, int64_t extent) {
  std::vector<int64_t> pads(2 * x.shape().size());
  pads.back() = extent - x.shape().back();
  return pads.back() == 0 ? x : pad(x, pads);
}

Tensor first_along_last_axis(const Tensor& x, int64_t count) {
  return x.shape().back() == count ? x : slice(x, -1, 0, count);
}

/// The numbers that are packed along the last axis, each in a byte of its own.
Tensor unpacked(const Tensor& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  std::vector<Tensor> fields;
  for (int64_t shift = 0; shift < 8; shift += bits)
    fields.push_back(with_last_axis(bitwise_and(shift_right(bytes, shift), (1 << bits) - 1), 1));
  return with_last_axes_joined(concat(fields, -1));
}

Tensor packed(const Tensor& numbers, int64_t bits) {
  const Tensor fields = with_last_axis(numbers, 8 / bits);
  Tensor bytes = select(fields, -1, 0);
  for (int64_t i = 1; i < 8 / bits; ++i) bytes = bytes + select(fields, -1, i) * (1 << i * bits);
  return bytes;
}

void check_block_attributes(const Attributes& attributes, int64_t block_size) {
  if (const int64_t bits = attributes.integer("bits", 4); bits != 2 && bits != 4 && bits != 8)
    unsupported(fmt::format("weights of {} bits", bits));
  if (block_size < 16 || block_size > (1 << 24) || (block_size & (block_size - 1)) != 0)
    reject(fmt::format("block_size is {}, but must be a power of two, from 16 on", block_size));
}

void check_matmul_nbits(const Attributes& attributes) {
  check_block_attributes(attributes, attributes.integer("block_size"));
  for (const char* name : {"K", "N"}) {
    if (const int64_t extent = attributes.integer(name); extent < 0 || extent > INT32_MAX)
      reject(fmt::format("{} is {}, but must be from 0 to 2^31 - 1", name, extent));
  }
  if (attributes.integer("weight_prepacked", 0) != 0)
    unsupported("a weight that is prepacked for CUDA; export the model without that");
}

/// An input of MatMulNBits or MatMulBnb4, which files hold in this shape or flat.
Tensor in_shape(const NodeCall& call, size_t input, Ints shape) {
  const Tensor& x = call.input(input);
  if (x.element_count() != element_count(shape)) {
    reject(fmt::format("for its K, N, bits and block_size, '{}' must be {}, but is {}",
                       call.node().inputs[input], to_string(shape), to_string(x.shape())));
  }
  return x.shape() == shape ? x : reshape(x, shape);
}

Results matmul_nbits(const NodeCall& call) {
  const Tensor& a = call.input(0);
  const int64_t terms = call.integer("K");
  const int64_t columns = call.integer("N");
  const int64_t bits = call.integer("bits", 4);
  const int64_t block_size = call.integer("block_size");
  const int64_t blocks = blocks_for(terms, block_size);
  if (a.rank() == 0 || a.shape().back() != terms)
    reject(fmt::format("K is {}, but the input is {}", terms, to_string(a.shape())));
  const Tensor weight = in_shape(call, 1, {columns, blocks, block_size * bits / 8});
  const Tensor scales = widened_if_half(in_shape(call, 2, {columns, blocks}));
  const Tensor x = filled_up(widened_if_half(a), blocks * block_size);
  Tensor zero_points = call.input(3);
  // What zero points with fractions add to each weight of a block, beyond the default one.
  Tensor shifts;
  if (zero_points && zero_points.dtype() != DType::u8) {
    shifts = ((1 << (bits - 1)) - widened_if_half(in_shape(call, 3, {columns, blocks}))) * scales;
    zero_points = {};
  } else if (zero_points) {
    const Tensor bytes = in_shape(call, 3, {columns, blocks_for(blocks * bits, 8)});
    zero_points = first_along_last_axis(unpacked(bytes, bits), blocks);
  }

  Tensor y;
  if (const Tensor& groups = call.input(4)) {
    // The block of each term is given, so the weight has to be expanded.
    const auto by_term = [&](const Tensor& values) { return take(values, groups, 1); };
    const Tensor numbers =
        first_along_last_axis(unpacked(flattened(weight, 1), bits), groups.element_count());
    Tensor real =
        dequantize(numbers, by_term(scales),
                   zero_points ? by_term(zero_points) : call.scalar(1 << (bits - 1), DType::u8));
    if (shifts) real = real + by_term(shifts);
    y = matmul(widened_if_half(a), transpose(first_along_last_axis(real, terms)));
  } else if (call.integer("accuracy_level", 0) == 4 && !shifts) {
    const auto [values, x_scales] = quantize_blocks(with_last_axis(x, block_size));
    y = block_matmul_int8(values, x_scales, weight, scales, zero_points, bits);
  } else {
    y = block_matmul(x, weight, scales, zero_points, bits);
    if (shifts) y = y + matmul(sum(with_last_axis(x, block_size), {-1}), transpose(shifts));
  }
  return {as_dtype(call.input(5) ? y + call.input(5) : y, a.dtype())};
}

void check_matmul_bnb4(const Attributes& attributes) {
  check_matmul_nbits(attributes);
  if (const int64_t type = attributes.integer("quant_type"); type != 0 && type != 1)
    reject(fmt::format("quant_type is {}, but must be 0 for FP4 or 1 for NF4", type));
  if (attributes.flag("training_mode")) unsupported("training_mode");
}

/// [256, 2]: the two numbers that a byte of bitsandbytes' FP4 or NF4 holds, its high half first.
Tensor numbers_of_bnb4_bytes(bool is_nf4, Device host) {
  // The codes from 8 on are the negatives of these.
  constexpr float fp4[] = {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F};
  // Quantiles of the normal distribution.
  constexpr float nf4[] = {-1,           -0.6961928F,  -0.52507305F,  -0.3949175F,
                           -0.28444138F, -0.18477343F, -0.091050036F, 0,
                           0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
                           0.44070983F,  0.562617F,    0.72295684F,   1};
  std::vector<float> numbers;
  for (int byte = 0; byte < 256; ++byte) {
    for (const int code : {byte >> 4, byte & 15})
      numbers.push_back(is_nf4 ? nf4[code] : code < 8 ? fp4[code] : -fp4[code - 8]);
  }
  return reshape(tensor(numbers, host), {256, 2});
}

/// Its numbers are not evenly spaced, so the weight is expanded. Its blocks run on from row to row.
Results matmul_bnb4(const NodeCall& call) {
  const std::array shape{call.integer("N"), call.integer("K")};
  const int64_t count = shape[0] * shape[1];
  const int64_t block_size = call.integer("block_size");
  const int64_t blocks = blocks_for(count, block_size);
  const Tensor bytes = in_shape(call, 1, {blocks_for(count, 2)});
  const Tensor pairs = take(numbers_of_bnb4_bytes(call.flag("quant_type"), call.host()),
                            cast(filled_up(bytes, blocks * block_size / 2), DType::i64));
  const Tensor scaled = reshape(pairs, {blocks, block_size}) * in_shape(call, 2, {blocks, 1});
  const Tensor numbers = first_along_last_axis(with_last_axes_joined(scaled), count);
  const Tensor weight = as_dtype(reshape(numbers, {shape[0], shape[1]}), call.input(0).dtype());
  return {matmul(call.input(0), call.flag("transB", true) ? transpose(weight) : weight)};
}

void check_block_lookup(const Attributes& attributes) {
  check_block_attributes(attributes, attributes.integer("block_size", 128));
}

/// Only the rows that are chosen are expanded.
Results gather_block_quantized(const NodeCall& call) {
  const Tensor& table = call.input(0);
  const Tensor& indices = call.input(1);
  const auto axis = static_cast<int64_t>(axis_index(call.integer("gather_axis", 0), table.rank()));
  const auto blocked =
      static_cast<int64_t>(axis_index(call.integer("quantize_axis", 1), table.rank()));
  const int64_t block_size = call.integer("block_size", 128);
  // Integers of a narrow type have been unpacked, and their default zero point is 0.
  const bool is_packed = call.node().narrow_input(0) == nullptr;
  const int64_t bits = is_packed ? call.integer("bits", 4) : 8;
  if (is_packed &&
      (table.dtype() != DType::u8 || axis != 0 || blocked != table.rank() - 1 || blocked == 0))
    unsupported(
        "a table other than of int4, of uint4, or of bytes with blocks along their last axis");
  std::vector<int64_t> shape = table.shape().to_vector();
  const int64_t extent = shape[blocked] * (8 / bits);
  shape[blocked] = blocks_for(extent, block_size);
  if (call.input(2).shape() != shape) {
    reject(fmt::format("the scales must be {}, but are {}", to_string(shape),
                       to_string(call.input(2).shape())));
  }

  const Tensor rows = take(table, indices, axis);
  const auto chosen = [&](size_t input) {
    if (axis != blocked) return take(call.input(input), indices, axis);
    return take(call.input(input), trunc_div(floor_mod(indices, extent), block_size), axis);
  };
  if (is_packed) {
    const int64_t bytes = block_size * bits / 8;
    const Tensor zero_points =
        call.input(3) ? first_along_last_axis(unpacked(chosen(3), bits), shape.back()) : Tensor();
    const Tensor blocks = with_last_axis(filled_up(rows, shape.back() * bytes), bytes);
    return {first_along_last_axis(dequantize_blocks(blocks, chosen(2), zero_points, bits), extent)};
  }
  const auto by_element = [&](size_t input) {
    if (axis == blocked) return chosen(input);
    const int64_t in_rows = blocked < axis ? blocked : blocked + indices.rank() - 1;
    return per_block(chosen(input), in_rows, block_size, extent, call.host());
  };
  const Tensor zero = call.input(3) ? by_element(3) : call.scalar(0, table.dtype());
  return {as_dtype(dequantize(rows, widened_if_half(by_element(2)), zero), call.input(2).dtype())};
}

}  // namespace

Tensor dequantized_in_blocks(const NodeCall& call, const Tensor& x, const Tensor& scale,
                             const Tensor& zero, int bits) {
  const bool is_signed = x.dtype() == DType::i8;
  if (x.rank() != 2 || x.element_count() == 0 || (!is_signed && x.dtype() != DType::u8) ||
      x.is_placeholder() || scale.is_placeholder() || (zero && zero.is_placeholder()) ||
      (scale.dtype() != DType::f32 && !is_half(scale.dtype())) ||
      (call.integer("output_dtype", 0) != 0 && call.dtype("output_dtype") != scale.dtype()))
    return {};
  // Parameters for each channel, or for all, serve blocks along the other axis.
  int64_t block_size = call.integer("block_size", 0);
  const bool is_blocked = block_size != 0;
  const auto axis = static_cast<int64_t>(axis_index(call.integer("axis", 1), 2));
  const bool is_by_rows = is_blocked ? axis == 1 : axis == 0 && scale.element_count() != 1;
  const int64_t terms = x.shape()[is_by_rows ? 1 : 0];
  if (!is_blocked) block_size = std::clamp<int64_t>(terms & -terms, 16, 256);
  if (block_size % 16 != 0 || block_size >= 2 * std::max<int64_t>(terms, 16)) return {};
  const int64_t blocks = blocks_for(terms, block_size);

  const auto as_rows = [&](const Tensor& matrix) {
    return is_by_rows ? matrix : transpose(matrix);
  };
  const auto as_unsigned = [&](const Tensor& numbers) {
    return is_signed ? bitcast(numbers, DType::u8) + (1 << (bits - 1)) : numbers;
  };
  const auto for_each_block = [&](const Tensor& parameter) {
    if (is_blocked) return as_rows(parameter);
    return expand(reshape(per_position(parameter, x, axis), {-1, 1}),
                  {x.element_count() / terms, blocks});
  };
  Tensor zero_points;
  if (zero && !(is_signed && is_known_within(zero, 0))) {
    zero_points = for_each_block(as_unsigned(zero));
  } else if (!is_signed) {
    zero_points = expand(call.scalar(0, DType::u8), {x.element_count() / terms, blocks});
  }
  const Tensor bytes = packed(filled_up(as_unsigned(as_rows(x)), blocks * block_size), bits);
  const Tensor rows = dequantize_blocks(with_last_axis(bytes, block_size * bits / 8),
                                        for_each_block(scale), zero_points, bits);
  return as_rows(first_along_last_axis(rows, terms));
}

Translations block_weight_translations() {
  using enum Use;
  constexpr Use maybe = optional_data;
  static constexpr Translation table[] = {
      of_microsoft({"GatherBlockQuantized",
                    1,
                    gather_block_quantized,
                    {data, data, data, maybe},
                    "bits block_size gather_axis quantize_axis",
                    check_block_lookup}),
      of_microsoft({"MatMulBnb4",
                    1,
                    matmul_bnb4,
                    {data, data, data},
                    "K N block_size quant_type training_mode transB",
                    check_matmul_bnb4}),
      of_microsoft({"MatMulNBits",
                    1,
                    matmul_nbits,
                    {data, data, data, maybe, maybe, maybe},
                    "K N accuracy_level bits block_size weight_prepacked",
                    check_matmul_nbits}),
  };
  return table;
}

}  // namespace opdock::onnx
