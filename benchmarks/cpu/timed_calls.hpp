// The one loop that times eager calls, for opdock and for libtorch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "side_by_side.hpp"

/// As calls.py fills it in.
struct TimedRequest {
  const char* name;
  const int64_t* shape;
  int64_t rank;
  const float* a;
  const float* b;
  int64_t repeats;
  int64_t callers;
  /// Null, or room for as many elements as `a` has.
  double* result;
  int64_t result_count;
  double seconds;
};

/// `weight` and `bias` have the extent of the last axis.
template <class Tensor>
struct Operands {
  Tensor a, b, out, weight, bias;
};

template <class Tensor>
struct TimedCall {
  /// Each result is dropped before the next call.
  template <class Call>
  TimedCall(Call call)  // NOLINT(google-explicit-constructor)
      : once(call), repeat([call](Operands<Tensor>& operands, int64_t count) {
          for (int64_t i = 0; i < count; ++i) call(operands);
        }) {}

  std::function<Tensor(Operands<Tensor>&)> once;
  std::function<void(Operands<Tensor>&, int64_t)> repeat;
};

/// `Side` has a `Tensor`, a `Scope` for each calling thread, `upload`, `download` and `calls`.
/// Gives an error's message, or null.
template <class Side>
const char* time_request(TimedRequest& request) {
  using Tensor = typename Side::Tensor;
  static std::string failure;
  try {
    const TimedCall<Tensor> call = Side::calls().at(request.name);
    const std::vector<int64_t> shape(request.shape, request.shape + request.rank);
    request.seconds = time_side_by_side(static_cast<int>(request.callers), [&](int number) {
      auto scope = std::make_shared<typename Side::Scope>();
      auto operands = std::make_shared<Operands<Tensor>>(
          Operands<Tensor>{Side::upload(request.a, shape), Side::upload(request.b, shape),
                           Side::upload(request.b, shape), Side::upload(request.a, {shape.back()}),
                           Side::upload(request.b, {shape.back()})});
      if (number == 0 && request.result != nullptr) {
        const std::vector<double> result = Side::download(call.once(*operands));
        std::copy(result.begin(), result.end(), request.result);
        request.result_count = static_cast<int64_t>(result.size());
      }
      call.repeat(*operands, 1 + request.repeats / 8);
      return [&, scope, operands] { call.repeat(*operands, request.repeats); };
    });
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}
