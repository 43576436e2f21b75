// What cuDNN's descriptors have been given, from which the stand-in for an engine learns its work.
#pragma once

#include <cudnn.h>

#include <algorithm>
#include <bit>
#include <map>
#include <opdock/dtype.hpp>
#include <vector>

namespace opdock::test::dnn {

using Descriptor = cudnnBackendDescriptor_t;
using Name = cudnnBackendAttributeName_t;
using Numbers = std::vector<int64_t>;

/// The integers, choices, addresses and descriptors that each descriptor was given.
inline std::map<Descriptor, std::map<Name, Numbers>> given;

inline void* as_address(int64_t number) { return std::bit_cast<void*>(number); }
inline bool has(Descriptor descriptor, Name name) { return given.at(descriptor).contains(name); }
inline const Numbers& numbers(Descriptor descriptor, Name name) {
  return given.at(descriptor).at(name);
}
inline Descriptor part(Descriptor descriptor, Name name) {
  return as_address(numbers(descriptor, name).at(0));
}

inline DType dtype_of(Descriptor descriptor, Name name = CUDNN_ATTR_TENSOR_DATA_TYPE) {
  static const std::map<int64_t, DType> dtypes{
      {CUDNN_DATA_HALF, DType::f16},  {CUDNN_DATA_BFLOAT16, DType::bf16},
      {CUDNN_DATA_FLOAT, DType::f32}, {CUDNN_DATA_DOUBLE, DType::f64},
      {CUDNN_DATA_INT32, DType::i32}, {CUDNN_DATA_BOOLEAN, DType::u8}};
  return dtypes.at(numbers(descriptor, name).at(0));
}

/// Throws if the variant pack has none for the tensor.
inline void* address_in(Descriptor pack, Descriptor tensor) {
  const Numbers& ids = numbers(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto found = std::ranges::find(ids, numbers(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID).at(0));
  return as_address(numbers(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(found - ids.begin()));
}

/// Computes a graph of products, pointwise operations and reductions, one operation at a time.
void interpret(const Numbers& operations, Descriptor pack);

}  // namespace opdock::test::dnn
