#include "kernels/exponential.hpp"

#include "map.hpp"

namespace opdock::reference::kernels {

// clang-format off
void log1p(const sdk::Log1pArgs& args) { map_real(args, [](double x) { return std::log1p(x); }); }
void expm1(const sdk::Expm1Args& args) { map_real(args, [](double x) { return std::expm1(x); }); }
void sinh(const sdk::SinhArgs& args) { map_real(args, [](double x) { return std::sinh(x); }); }
void cosh(const sdk::CoshArgs& args) { map_real(args, [](double x) { return std::cosh(x); }); }
void asinh(const sdk::AsinhArgs& args) { map_real(args, [](double x) { return std::asinh(x); }); }
void acosh(const sdk::AcoshArgs& args) {
  // MinGW's acosh loses half of its digits near 1.
  map_real(args, [](double x) {
    const long double excess = x - 1.0L;
    if (!(x >= 1 && x < 2)) return std::acosh(x);
    return static_cast<double>(std::log1p(excess + std::sqrt(excess * (excess + 2))));
  });
}
void atanh(const sdk::AtanhArgs& args) { map_real(args, [](double x) { return std::atanh(x); }); }
// clang-format on

}  // namespace opdock::reference::kernels
