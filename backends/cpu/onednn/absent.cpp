// For a build without oneDNN.
#include "convolution/onednn_convolution.hpp"
#include "onednn/onednn.hpp"

namespace opdock::cpu::onednn {

std::unique_ptr<Product> make_convolution(const Convolution& /*conv*/,
                                          sdk::Preparation& /*preparation*/, int /*threads*/) {
  return nullptr;
}

std::string version() { return "without oneDNN"; }

}  // namespace opdock::cpu::onednn
