// All that differs between the interfaces of oneDNN 2 and 3.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <string>

namespace opdock::cpu::onednn {

/// The descriptor of a primitive, from the arguments that describe its operation. It is empty if
/// oneDNN has no implementation.
template <class Operation, class... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
                              const Arguments&... arguments) {
  using Descriptor = typename Operation::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  return Descriptor(engine, arguments..., attributes, true);
#else
  return Descriptor(typename Operation::desc(arguments...), attributes, engine, true);
#endif
}

/// Text that differs for any two layouts of f32.
std::string layout_name(const dnnl::memory::desc& layout);

}  // namespace opdock::cpu::onednn
