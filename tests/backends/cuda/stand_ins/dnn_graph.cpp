// Stands in for cuDNN's fused attention, but knows only what each operation of the graph means.
// STAND_IN_FAULT plants a mistake that a fused kernel could make.
#include <array>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "descriptors.hpp"
#include "documented_math.hpp"

namespace opdock::test::dnn {
namespace {

using Index = std::array<int64_t, 4>;

class Interpreter {
 public:
  explicit Interpreter(Descriptor pack) : pack_(pack) {}

  void multiply(Descriptor operation) {
    const View a = view(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    const View b = view(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    fill(view(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC), [&](const Index& at) {
      const int64_t group =
          fault_ == "groups" ? at[1] % b.shape[1] : at[1] / (a.shape[1] / b.shape[1]);
      double sum = 0;
      for (int64_t i = 0; i < a.shape[3]; ++i)
        sum += a.get({at[0], at[1], at[2], i}) * b.get({at[0], group, i, at[3]});
      return sum;
    });
  }

  void reduce(Descriptor operation) {
    const View x = view(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    const bool is_max = numbers(part(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC),
                                CUDNN_ATTR_REDUCTION_OPERATOR)[0] == CUDNN_REDUCE_TENSOR_MAX;
    fill(view(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC), [&](Index at) {
      double result = is_max && fault_ != "padding" ? -INFINITY : 0;
      for (at[3] = 0; at[3] < x.shape[3]; ++at[3])
        result = is_max ? std::fmax(result, x.get(at)) : result + x.get(at);
      return !is_max && fault_ == "padding" ? result + 1 : result;
    });
  }

  void apply(Descriptor operation) {
    Descriptor settings = part(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const int64_t mode = numbers(settings, CUDNN_ATTR_POINTWISE_MODE)[0];
    const View first = view(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const auto other = [&](Name name) {
      return has(operation, name) ? view(operation, name) : first;
    };
    const View second = other(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const View third = other(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    fill(view(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC), [&](const Index& at) -> double {
      const double x = first.get(at);
      const double b = second.get(at);
      switch (mode) {
        case CUDNN_POINTWISE_ADD: return x + b;
        case CUDNN_POINTWISE_MUL: return x * b * (fault_ == "scale" ? 1.1 : 1);
        case CUDNN_POINTWISE_EXP: return std::exp(x);
        case CUDNN_POINTWISE_LOG: return std::log(x);
        // An error in the largest score cancels in the division, until the weights overflow.
        case CUDNN_POINTWISE_SUB: return x - b * (fault_ == "huge scores" ? 1 - 0x1p-12 : 1);
        case CUDNN_POINTWISE_DIV: return x / b;
        case CUDNN_POINTWISE_CMP_GE: return x + (fault_ == "mask" ? 1 : 0) >= b ? 1 : 0;
        case CUDNN_POINTWISE_BINARY_SELECT: return third.get(at) != 0 ? x : b;
        case CUDNN_POINTWISE_GEN_INDEX:
          return static_cast<double>(at.at(numbers(settings, CUDNN_ATTR_POINTWISE_AXIS)[0]));
        default: throw Error(OD_INTERNAL, "the stand-in has no such mode");
      }
    });
  }

 private:
  struct View {
    /// An extent of 1 broadcasts.
    int64_t place(const Index& at) const {
      int64_t sum = 0;
      for (size_t axis = 0; axis < 4; ++axis)
        sum += shape[axis] == 1 ? 0 : at[axis] * strides[axis];
      return sum;
    }
    double get(const Index& at) const { return load_element(data, place(at), dtype); }

    Numbers shape;
    Numbers strides;
    DType dtype;
    void* data;
  };

  View view(Descriptor operation, Name name) {
    Descriptor tensor = part(operation, name);
    View seen{numbers(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS),
              numbers(tensor, CUDNN_ATTR_TENSOR_STRIDES), dtype_of(tensor), nullptr};
    if (numbers(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL)[0] != 0) {
      seen.data = virtual_.try_emplace(tensor, element_count(seen.shape)).first->second.data();
      return seen;
    }
    seen.data = address_in(pack_, tensor);
    if (std::bit_cast<int64_t>(seen.data) % numbers(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)[0] !=
        0)
      throw Error(OD_INTERNAL, "a tensor is less aligned than was promised");
    return seen;
  }

  template <class Compute>
  static void fill(const View& out, Compute compute) {
    for (int64_t number = 0; number < element_count(out.shape); ++number) {
      Index at{};
      int64_t rest = number;
      for (size_t axis = 4; axis-- > 0; rest /= out.shape[axis]) at[axis] = rest % out.shape[axis];
      store_element(out.data, out.place(at), out.dtype, compute(at));
    }
  }

  Descriptor pack_;
  std::map<Descriptor, std::vector<double>> virtual_;
  const char* setting_ = std::getenv("STAND_IN_FAULT");
  std::string_view fault_ = setting_ != nullptr ? setting_ : "";
};

}  // namespace

void interpret(const Numbers& operations, Descriptor pack) {
  Interpreter interpreter(pack);
  for (const int64_t number : operations) {
    Descriptor operation = as_address(number);
    if (has(operation, CUDNN_ATTR_OPERATION_MATMUL_DESC)) {
      interpreter.multiply(operation);
    } else if (has(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC)) {
      interpreter.reduce(operation);
    } else {
      interpreter.apply(operation);
    }
  }
}

}  // namespace opdock::test::dnn
