#include "onednn/versions.hpp"

#include <opdock/shape.hpp>

#include "onednn/onednn.hpp"

namespace opdock::cpu::onednn {

std::string layout_name(const dnnl::memory::desc& layout) {
#if DNNL_VERSION_MAJOR >= 3
  return to_string(layout.get_dims()) + to_string(layout.get_padded_dims()) +
         to_string(layout.get_strides()) + to_string(layout.get_inner_blks()) +
         to_string(layout.get_inner_idxs());
#else
  const dnnl_blocking_desc_t& blocking = layout.data.format_desc.blocking;
  const auto rank = static_cast<size_t>(layout.data.ndims);
  const auto blocks = static_cast<size_t>(blocking.inner_nblks);
  return to_string(Ints(layout.data.dims, rank)) + to_string(Ints(layout.data.padded_dims, rank)) +
         to_string(Ints(blocking.strides, rank)) + to_string(Ints(blocking.inner_blks, blocks)) +
         to_string(Ints(blocking.inner_idxs, blocks));
#endif
}

std::string version() {
  const dnnl::version_t& loaded = *dnnl::version();
  return "oneDNN " + std::to_string(loaded.major) + "." + std::to_string(loaded.minor) + "." +
         std::to_string(loaded.patch);
}

}  // namespace opdock::cpu::onednn
