// Fast paths that hand the mapped arguments straight to documented_math.hpp, at any size.
#include <cmath>

#include "documented_math.hpp"
#include "hosted_plugin.hpp"
#include "libraries/attention_mapping.hpp"
#include "libraries/fast_path.hpp"

namespace opdock::test {
namespace {

struct MappedProduct : sdk::Prepared {
  void run(const sdk::Invocation& call) const override {
    const gpu::Product product = gpu::product_of(call);
    for (int64_t i = 0; i < mapping.calls.size(); ++i) {
      const auto at = [&](const gpu::BlasMatrix& matrix) {
        return gpu::BlasMapping::address(product, matrix, mapping.calls.at(i));
      };
      documented_gemm(mapping, {product.out.dtype(), product.alpha, product.beta, at(mapping.a),
                                at(mapping.b), at(mapping.c), at(mapping.d)});
    }
  }

  gpu::BlasMapping mapping;
};

struct MappedConvolution : sdk::Prepared {
  void run(const sdk::Invocation& call) const override {
    const sdk::ConvArgs args(call.raw());
    documented_convolution(
        mapping, {args.x().data(), args.weight().data(), args.bias() ? args.bias().data() : nullptr,
                  args.out().data()});
  }

  gpu::DnnMapping mapping;
};

struct MappedAttention : sdk::Prepared {
  void run(const sdk::Invocation& call) const override {
    const std::vector<int64_t>& shape = mapping.out.shape;
    for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
      attend(sdk::AttentionArgs(call), row / shape[2] / shape[1], row / shape[2] % shape[1],
             row % shape[2]);
    }
  }

  void attend(const sdk::AttentionArgs& args, int64_t sample, int64_t head, int64_t query) const {
    const auto place = [&](const gpu::HeadTensor& tensor, int64_t position, int64_t i) {
      const int64_t own_head = head / (mapping.out.shape[1] / tensor.shape[1]);
      return sample * tensor.strides[0] + own_head * tensor.strides[1] +
             position * tensor.strides[2] + i;
    };
    const auto load = [&](sdk::Operand operand, int64_t index) {
      return load_element(operand.data(), index, mapping.dtype);
    };
    std::vector<double> sums(mapping.out.shape[3]);
    double total = 0;
    for (int64_t key = 0; key < mapping.key.shape[2]; ++key) {
      if (mapping.causal_offset && key > query + *mapping.causal_offset) break;
      double score = 0;
      for (int64_t i = 0; i < mapping.key.shape[3]; ++i) {
        score += load(args.query(), place(mapping.query, query, i)) *
                 load(args.key(), place(mapping.key, key, i));
      }
      const double weight = std::exp(score * mapping.scale);
      total += weight;
      for (int64_t i = 0; i < std::ssize(sums); ++i)
        sums[i] += weight * load(args.value(), place(mapping.value, key, i));
    }
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      store_element(args.out().data(), place(mapping.out, query, i), mapping.dtype,
                    sums[i] / total);
  }

  gpu::AttentionMapping mapping;
};

std::unique_ptr<sdk::Prepared> prepare_attention(const sdk::Invocation& call,
                                                 sdk::Preparation& preparation) {
  auto attention = std::make_unique<MappedAttention>();
  attention->mapping = gpu::map_attention(sdk::AttentionArgs(call), preparation.outputs_are_free());
  if (preparation.outputs_are_free())
    preparation.request_strides(call.output(), attention->mapping.out.strides);
  return attention;
}

std::unique_ptr<sdk::Prepared> prepare_integers(const sdk::Invocation& call, sdk::Preparation&) {
  auto product = std::make_unique<MappedProduct>();
  product->mapping = gpu::map_to_integer_blas(call);
  return product;
}

std::unique_ptr<sdk::Prepared> prepare_product(const sdk::Invocation& call, sdk::Preparation&) {
  auto product = std::make_unique<MappedProduct>();
  product->mapping = gpu::map_to_blas(gpu::product_of(call));
  return product;
}

std::unique_ptr<sdk::Prepared> prepare_convolution(const sdk::Invocation& call,
                                                   sdk::Preparation& preparation) {
  auto convolution = std::make_unique<MappedConvolution>();
  convolution->mapping = gpu::map_to_dnn(sdk::ConvArgs(call.raw()), preparation.outputs_are_free());
  if (preparation.outputs_are_free())
    preparation.request_strides(call.output(), convolution->mapping.output_strides);
  return convolution;
}

}  // namespace

std::vector<const od_kernel*> hosted_fast_paths() {
  static const od_kernel matmul = gpu::fast_path<prepare_product>("matmul", "mapping");
  static const od_kernel gemm = gpu::fast_path<prepare_product>("gemm", "mapping");
  static const od_kernel conv = gpu::fast_path<prepare_convolution>("conv", "mapping");
  static const od_kernel attention =
      gpu::with_dtypes(gpu::fast_path<prepare_attention>("attention", "mapping"), gpu::half_dtypes);
  static const od_kernel integers = gpu::with_dtypes(
      gpu::fast_path<prepare_integers>("int_matmul", "mapping"), gpu::signed_byte_dtype);
  return {&matmul, &gemm, &conv, &attention, &integers};
}

}  // namespace opdock::test
