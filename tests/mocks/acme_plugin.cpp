// A vendor's plugin in host memory, with operators of its own. It logs what the host asks of it.
#include <acme/generated/definitions.hpp>
#include <acme/generated/definitions/acme.hpp>
#include <opdock/sdk/host_memory.hpp>

#include "kernel_table.hpp"
#include "kernels/acme.hpp"
#include "mock.hpp"

namespace sdk = opdock::sdk;

namespace acme {
namespace {

class Weigh : public sdk::Prepared {
 public:
  void run(const sdk::Invocation& call) const override {
    sdk::host->log(OD_LOG_DEBUG, "run");
    const WeighArgs args(call);
    auto* scratch = call.workspace<float>();
    const int64_t count = args.out().element_count();
    const float sign = args.weight().is_packed() ? -1 : 1;
    for (int64_t i = 0; i < count; ++i) scratch[i] = sign * args.weight().data<float>()[i];
    for (int64_t i = 0; i < count; ++i)
      args.out().data<float>()[i] = args.x().data<float>()[i] * scratch[i];
  }

  void pack(std::string_view format, const sdk::Invocation& call) const override {
    sdk::host->log(OD_LOG_DEBUG, ("pack " + std::string(format)).c_str());
    for (int64_t i = 0; i < call.operand(0).element_count(); ++i)
      call.output().data<float>()[i] = -call.operand(0).data<float>()[i];
  }

  void unpack(std::string_view format, const sdk::Invocation& call) const override {
    sdk::host->log(OD_LOG_DEBUG, ("restore from " + std::string(format)).c_str());
    for (int64_t i = 0; i < call.output().element_count(); ++i)
      call.output().data<float>()[i] = -call.operand(0).data<float>()[i];
  }
};

}  // namespace

void rules::positives(const PositivesArgs& /*args*/, sdk::Inference& inference) {
  inference.set_output({OD_DYNAMIC});
}

void rules::halves(const HalvesArgs& args, sdk::Inference& inference) {
  for (const uint32_t output : {0, 1}) inference.set_output(args.x().shape(), {}, output);
}

std::array<sdk::Operand, 2> decompositions::halves(const HalvesArgs& args, sdk::Builder& builder) {
  return {builder.maximum(args.x(), 0), builder.minimum(args.x(), 0)};
}

sdk::Operand decompositions::endless(const EndlessArgs& args, sdk::Builder& builder) {
  return builder.emit<1>("acme::endless", {od_box_operand(args.x().raw())})[0];
}

sdk::Operand decompositions::recur(const RecurArgs& args, sdk::Builder& b) {
  const sdk::Operand x = args.x();
  if (x.rank() == 0) sdk::decline("it wants rows");
  const sdk::Operand out = b.allocate(x.dtype(), x.shape());
  const sdk::Operand carried = b.allocate(x.dtype(), x.shape().subspan(1));
  b.copy_into(carried,
              b.expand(args.start() ? args.start() : b.cast(0, x.dtype()), carried.shape()));
  b.repeat(x.extent(0), [&] {
    b.sub_into(carried, b.mul(carried, 2), b.neg(b.row(x, args.backwards())));
    b.copy_into(b.row(out, args.backwards()), carried);
  });
  return out;
}

sdk::Operand decompositions::weigh(const WeighArgs& args, sdk::Builder& builder) {
  const sdk::Operand product = builder.mul(args.x(), args.weight());
  return builder.add(args.sign() == WeighSign::kept ? product : builder.neg(product), args.shift());
}

void kernels::acme_positives(const PositivesArgs& args) {
  std::vector<float> kept(args.x().data<float>(),
                          args.x().data<float>() + args.x().element_count());
  std::erase_if(kept, [](float value) { return value <= 0; });
  std::ranges::copy(kept, args.allocate_output(0, {std::ssize(kept)}).data<float>());
}

std::unique_ptr<sdk::Prepared> kernels::acme_weigh(const WeighArgs& args,
                                                   sdk::Preparation& preparation) {
  sdk::host->log(OD_LOG_DEBUG, "prepare");
  if (args.x().rank() != 2) sdk::decline("it wants a matrix");
  if (args.x().extent(1) == 8 && args.x().raw()->alignment < 32)
    sdk::decline("it loads eight columns as one aligned vector");
  const std::vector<int64_t> columns{1, args.x().extent(0)};
  bool fits = true;
  for (const sdk::Operand operand : {args.x(), args.weight(), args.out()}) {
    preparation.request_strides(operand, columns);
    fits &= operand.strides() == columns;
  }
  if (!fits) sdk::decline("it wants columns");
  const auto bytes = static_cast<uint64_t>(args.out().element_count()) * sizeof(float);
  if (args.weight().is_constant()) preparation.request_packing(args.weight(), "negated", bytes);
  preparation.allow_unpacking();
  preparation.request_workspace(bytes);
  return std::make_unique<Weigh>();
}

}  // namespace acme

OD_PLUGIN_EXPORT const od_plugin* opdock_plugin(const od_host* host) {
  namespace memory = sdk::host_memory;
  sdk::host = host;
  static constexpr od_device_info device{.struct_size = sizeof(od_device_info),
                                         .device_class = OD_CLASS_CPU,
                                         .flags = OD_DEVICE_HOST_MEMORY,
                                         .priority = -1,
                                         .alignment = memory::alignment};
  static constexpr const od_device_info* devices = &device;
  static od_plugin plugin{
      OD_PLUGIN_HEADER,
      .list_devices = [](const od_device_info* const** list, uint32_t* count) -> od_status* {
        *list = &devices;
        *count = 1;
        return nullptr;
      },
      .allocate = memory::allocate,
      .free = memory::free,
      .copy_in = memory::copy_in,
      .copy_out = memory::copy_out,
      .operators = acme::operator_table().data(),
      .operator_count = static_cast<uint32_t>(acme::operator_table().size())};
  std::vector<od_kernel> kernels = mock::borrowed_kernels(false);
  for (const od_kernel* own : acme::kernel_table()) kernels.emplace_back(*own).schema_version = 1;
  mock::install(std::move(kernels), plugin);
  return &plugin;
}
