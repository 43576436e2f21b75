// A vendor's plugin, whose kernel writes down the arguments that reach it.
#include <acme/generated/definitions.hpp>
#include <acme/generated/definitions/echo.hpp>
#include <acme/generated/definitions/plain.hpp>
#include <algorithm>
#include <opdock/sdk/host_memory.hpp>
#include <sstream>

#include "kernel_table.hpp"
#include "kernels/echo.hpp"

namespace acme {
namespace {

namespace memory = opdock::sdk::host_memory;

template <class List>
std::string spelt(const List& list) {
  std::ostringstream text;
  for (const auto item : list) text << item << ';';
  return text.str();
}

od_status* list_devices(const od_device_info* const** devices, uint32_t* count) {
  static constexpr od_device_info device{.struct_size = sizeof(od_device_info),
                                         .device_class = OD_CLASS_SIMULATOR,
                                         .flags = OD_DEVICE_HOST_MEMORY,
                                         .alignment = memory::alignment};
  static constexpr const od_device_info* only = &device;
  *devices = &only;
  *count = 1;
  return nullptr;
}

}  // namespace

void rules::echo(const EchoArgs& /*args*/, opdock::sdk::Inference& inference) {
  inference.set_output({OD_DYNAMIC}, {}, 0);
  inference.set_output({0}, {}, 1);
}

opdock::sdk::Operand decompositions::twice(const TwiceArgs& args, opdock::sdk::Builder& builder) {
  return builder.add(args.x(), args.x());
}

void kernels::acme_echo(const EchoArgs& args) {
  // The same call as a host that knows only the first version would make it.
  od_invocation old_call = *args.raw();
  old_call.arg_count = EchoArgs::has_index;
  std::ostringstream stream;
  stream << args.x().rank() << ' ' << args.operands().size() << ' '
         << static_cast<bool>(args.mask()) << ' ' << args.boolean() << ' ' << args.integer() << ' '
         << args.real() << ' ' << name_of(args.dtype()) << ' ' << args.string() << ' '
         << spelt(args.ints()) << ' ' << spelt(args.floats()) << ' ' << args.axis() << ' '
         << spelt(args.axes()) << ' ' << (args.std() == EchoStd::high);
  for (const EchoArgs& later : {args, EchoArgs(&old_call)}) {
    stream << " | " << static_cast<bool>(later.has()) << ' ' << spelt(later.acme()) << ' '
           << spelt(later.opdock()) << ' ' << later.call() << ' ' << (later.op() == EchoOp::on);
  }
  const std::string text = stream.str();
  std::ranges::copy(text, args.allocate_output(0, {std::ssize(text)}).data<char>());
}

}  // namespace acme

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  namespace memory = opdock::sdk::host_memory;
  opdock::sdk::host = host;
  const auto kernels = acme::kernel_table();
  const auto operators = acme::operator_table();
  static const od_plugin plugin{OD_PLUGIN_HEADER,
                                .list_devices = acme::list_devices,
                                .allocate = memory::allocate,
                                .free = memory::free,
                                .copy_in = memory::copy_in,
                                .copy_out = memory::copy_out,
                                .kernels = kernels.data(),
                                .operators = operators.data(),
                                .kernel_count = static_cast<uint32_t>(kernels.size()),
                                .operator_count = static_cast<uint32_t>(operators.size())};
  return &plugin;
}
