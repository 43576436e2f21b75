#include "kernels/matrix.hpp"

#include "activation.hpp"

namespace opdock::reference::kernels {
namespace {

/// One element of the product.
template <class T>
auto row_by_column(Operand a, Operand b, const Index& index) {
  const Line<T> row = row_of<T>(a, index);
  const Line<T> column = column_of<T>(b, index);
  Sum<T> sum;
  for (int64_t k = 0, terms = a.extent(-1); k < terms; ++k) sum.add(row[k], column[k]);
  return sum.value();
}

}  // namespace

void matmul(const sdk::MatmulArgs& args) {
  with_exact_type(args.a().dtype(), [&]<class T>(T) {
    for_each_index(args.out().shape(), [&](const Index& index) {
      store(args.out(), index, row_by_column<T>(args.a(), args.b(), index));
    });
  });
}

void gemm(const sdk::GemmArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    double result = args.alpha() * row_by_column<double>(args.a(), args.b(), index);
    if (args.c() && args.beta() != 0)
      result = after_step(args.out(), result) + args.beta() * load<double>(args.c(), index);
    store(args.out(), index, result);
  });
}

void fused_matmul(const sdk::FusedMatmulArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    double sum = row_by_column<double>(args.a(), args.b(), index);
    if (args.bias()) sum = after_step(args.out(), sum) + load<double>(args.bias(), index);
    store(args.out(), index, finish_fused(args, index, sum));
  });
}

}  // namespace opdock::reference::kernels
