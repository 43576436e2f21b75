#include "kernels/activation.hpp"

#include "activation.hpp"
#include "map.hpp"

namespace opdock::reference::kernels {

// clang-format off
void leaky_relu(const sdk::LeakyReluArgs& args) { map_real(args, [](double x, double slope) { return x < 0 ? slope * x : x; }); }
void silu(const sdk::SiluArgs& args) { map_real(args, [](double x) { return silu_of(x); }); }
void elu(const sdk::EluArgs& args) { map_real(args, [&](double x) { return x < 0 ? args.alpha() * std::expm1(x) : x; }); }
void softplus(const sdk::SoftplusArgs& args) { map_real(args, [](double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }); }
// clang-format on

}  // namespace opdock::reference::kernels
