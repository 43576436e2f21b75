#include "activation.hpp"
#include "kernels/binary.hpp"
#include "kernels/logic.hpp"
#include "kernels/unary.hpp"
#include "map.hpp"

namespace opdock::reference::kernels {
namespace {

double clamp_to_unit(double x) { return x < 0 ? 0 : x > 1 ? 1 : x; }

template <class T>
auto quotient(T a, T b) {
  if (b == 0) return wrapping(T{0});
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -wrapping(a);
  return wrapping(a / b);
}

double power(double base, double exponent) { return std::pow(base, exponent); }

template <std::integral T>
uint64_t power(T base, T exponent) {
  if (std::cmp_less(exponent, 0)) {
    if (std::cmp_equal(base, -1)) return exponent % 2 == 0 ? 1 : wrapping(base);
    return base == 1 ? 1 : 0;
  }
  if (exponent == 0) return 1;
  const uint64_t root = power(base, exponent / 2);
  return root * root * (exponent % 2 == 0 ? 1 : wrapping(base));
}

}  // namespace

// clang-format off
void neg(const sdk::NegArgs& args) { map(args, [](auto x) { return -wrapping(x); }); }
void abs(const sdk::AbsArgs& args) { map(args, [](auto x) { return std::signbit(x) ? -wrapping(x) : wrapping(x); }); }
void exp(const sdk::ExpArgs& args) { map_real(args, [](double x) { return std::exp(x); }); }
void log(const sdk::LogArgs& args) { map_real(args, [](double x) { return std::log(x); }); }
void sqrt(const sdk::SqrtArgs& args) { map_real(args, [](double x) { return std::sqrt(x); }); }
void erf(const sdk::ErfArgs& args) { map_real(args, [](double x) { return std::erf(x); }); }
void tanh(const sdk::TanhArgs& args) { map_real(args, [](double x) { return std::tanh(x); }); }
void sigmoid(const sdk::SigmoidArgs& args) { map_real(args, [](double x) { return std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x))); }); }
void relu(const sdk::ReluArgs& args) { map(args, [](auto x) { return x <= 0 ? 0 : x; }); }
void hard_sigmoid(const sdk::HardSigmoidArgs& args) { map_real(args, [&](double x) { return clamp_to_unit(args.alpha() * x + args.beta()); }); }
void hard_swish(const sdk::HardSwishArgs& args) { map_real(args, [](double x) { return x * clamp_to_unit(x / 6 + 0.5); }); }
void is_nan(const sdk::IsNanArgs& args) { map_real(args, [](double x) { return std::isnan(x); }); }
void logical_not(const sdk::LogicalNotArgs& args) { map(args, [](auto x) { return x == 0; }); }

void add(const sdk::AddArgs& args) { map(args, [](auto a, auto b) { return wrapping(a) + wrapping(b); }); }
void sub(const sdk::SubArgs& args) { map(args, [](auto a, auto b) { return wrapping(a) - wrapping(b); }); }
void mul(const sdk::MulArgs& args) { map(args, [](auto a, auto b) { return wrapping(a) * wrapping(b); }); }
void div(const sdk::DivArgs& args) { map_real(args, [](double a, double b) { return a / b; }); }
void trunc_div(const sdk::TruncDivArgs& args) { map(args, [](auto a, auto b) { return quotient(a, b); }); }
void pow(const sdk::PowArgs& args) { map(args, [](auto a, auto b) { return power(a, b); }); }
void maximum(const sdk::MaximumArgs& args) { map(args, [](auto a, auto b) { return beats_as_largest(a, b) ? a : b; }); }
void minimum(const sdk::MinimumArgs& args) { map(args, [](auto a, auto b) { return beats_as_smallest(a, b) ? a : b; }); }

void equal(const sdk::EqualArgs& args) { map(args, [](auto a, auto b) { return a == b; }); }
void not_equal(const sdk::NotEqualArgs& args) { map(args, [](auto a, auto b) { return a != b; }); }
void less(const sdk::LessArgs& args) { map(args, [](auto a, auto b) { return a < b; }); }
void less_equal(const sdk::LessEqualArgs& args) { map(args, [](auto a, auto b) { return a <= b; }); }
void greater(const sdk::GreaterArgs& args) { map(args, [](auto a, auto b) { return a > b; }); }
void greater_equal(const sdk::GreaterEqualArgs& args) { map(args, [](auto a, auto b) { return a >= b; }); }
void logical_and(const sdk::LogicalAndArgs& args) { map(args, [](auto a, auto b) { return a != 0 && b != 0; }); }
void logical_or(const sdk::LogicalOrArgs& args) { map(args, [](auto a, auto b) { return a != 0 || b != 0; }); }
// clang-format on

void gelu(const sdk::GeluArgs& args) {
  map_real(args, [&](double x) {
    return args.approximation() == GeluApproximation::none ? exact_gelu(x) : tanh_gelu(x);
  });
}

void where(const sdk::WhereArgs& args) {
  for_each_index(args.out().shape(), [&](const Index& index) {
    copy_element(load<int64_t>(args.condition(), index) != 0 ? args.a() : args.b(), index,
                 args.out(), index);
  });
}

}  // namespace opdock::reference::kernels
