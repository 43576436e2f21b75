// The input is a program of calls of the API, on a few tensors. Each call succeeds or is refused.
#include <opdock/c/interop.h>

#include <array>
#include <limits>
#include <opdock/runtime.hpp>

#include "entries/example_call.hpp"
#include "fuzzer.hpp"

using namespace opdock;

namespace {

struct World {
  std::vector<Operator> ops;
  std::vector<Device> devices;

  World() {
    // The mock `plain` keeps the kernels that are named there.
    std::string primitives = " ";
    ops = operators();
    for (const Operator& op : ops) {
      if (tools::schema_of(op.name()).kind == schema::Kind::primitive)
        primitives += op.name() + " ";
    }
    setenv("MOCK_OPERATORS", primitives.c_str(), 1);
    add_plugin_folder(MOCK_FOLDER);
    set_threads(1);
    set_fallback(Fallback::allow);
    for (const char* name : {"cpu", "cpu", "reference", "plain", "linked:0", "linked:1"})
      devices.emplace_back(name);
  }
};

class Script {
 public:
  Script(const World& world, std::string_view bytes) : world_(world), bytes_(bytes) {
    device_ = pick(world_.devices);
    for (Tensor& slot : slots_) slot = full({2, 3}, 1, DType::f32, device_);
  }

  void run() {
    static constexpr std::array steps{
        &Script::make,          &Script::view,          &Script::move,        &Script::read,
        &Script::exchange,      &Script::change_stream, &Script::add_input,   &Script::run_plan,
        &Script::call_anything, &Script::call_anything, &Script::call_almost, &Script::call_almost,
        &Script::call_almost,   &Script::call_almost};
    while (!bytes_.empty()) fuzz::succeeds([&] { (this->*pick(steps))(); });
    for (const Device device : world_.devices) {
      check(od_stream_set_current(device.raw(), nullptr));
      fuzz::succeeds([&] { device.synchronize(); });
    }
  }

 private:
  uint8_t byte() {
    if (bytes_.empty()) return 0;
    return static_cast<uint8_t>(std::exchange(bytes_, bytes_.substr(1))[0]);
  }
  template <class Items>
  const typename Items::value_type& pick(const Items& items) {
    return items[byte() % items.size()];
  }
  Tensor& slot() { return slots_[byte() % slots_.size()]; }
  DType dtype() { return pick(all_dtypes).dtype; }

  /// Mostly small, but also at each edge.
  int64_t integer() {
    const uint8_t code = byte();
    if (code < 200) return code % 8;
    if (code < 224) return 199 - code;
    if (code < 244) return byte();
    const int64_t edge = INT64_MAX >> pick(std::array{0, 1, 2, 5, 23, 31, 32, 33, 47, 53});
    return code % 2 == 0 ? edge : -edge - 1;
  }
  double real() {
    using Limits = std::numeric_limits<double>;
    if (byte() < 200) return static_cast<double>(integer()) / 2;
    return pick(std::array{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 1e-320,
                           1e-30, 1e30, Limits::max()});
  }
  std::vector<int64_t> integers(size_t count) {
    std::vector<int64_t> list(count);
    for (int64_t& each : list) each = integer();
    return list;
  }
  std::vector<int64_t> integers() { return integers(byte() < 250 ? byte() % 5 : byte() % 15); }

  Value value(schema::Type type) {
    if (byte() > 245) type = static_cast<schema::Type>(byte() % schema::type_names.size());
    switch (type) {
      case schema::Type::tensor: return byte() < 235 ? Value(slot()) : Value(integer());
      case schema::Type::tensors: return std::vector{slot(), slot()};
      case schema::Type::boolean: return byte() % 2 == 0;
      case schema::Type::real: return real();
      case schema::Type::dtype: return dtype();
      case schema::Type::string: return std::string(bytes_.substr(0, byte() % 8));
      case schema::Type::ints:
      case schema::Type::axes: return integers();
      case schema::Type::floats: return std::vector{real(), real()};
      default: return integer();
    }
  }

  void make() {
    const DType type = dtype();
    const std::vector<int64_t> shape = integers();
    slot() =
        byte() < 128 ? full(shape, integer(), type, device_) : full(shape, real(), type, device_);
  }
  void view() {
    const Tensor base = slot();
    const std::vector<int64_t> shape = integers();
    const std::vector<int64_t> strides = integers(shape.size());
    slot() = base.view(shape, strides, integer());
  }
  void move() {
    device_ = pick(world_.devices);
    Tensor& tensor = slot();
    tensor = tensor.to(device_);
  }
  void read() {
    const Tensor tensor = slot();
    detail::take_string(detail::result_of<char*>(od_tensor_format, tensor.raw()));
    std::vector<std::byte> elements(tensor.is_placeholder() ? 0 : tensor.byte_count());
    tensor.read(elements);
    check(od_tensor_write(tensor.raw(), elements.data(), elements.size()));
  }
  void exchange() {
    Tensor& tensor = slot();
    auto* const managed = detail::result_of<DLManagedTensorVersioned*>(
        od_tensor_to_dlpack, tensor.raw(), OD_NO_NATIVE_STREAM);
    od_tensor* back = nullptr;
    fuzz::insist(od_tensor_from_dlpack(tensor.device().raw(), managed, 0, &back) == nullptr,
                 "a tensor that went out does not come back");
    tensor = Tensor::adopt(back);
  }
  void change_stream() {
    const detail::Owned<od_stream, od_stream_destroy> stream(
        detail::result_of<od_stream*>(od_stream_create, device_.raw()));
    check(od_stream_set_current(device_.raw(), stream.get()));
    if (byte() < 32) device_.release_cache();
  }

  void add_input() {
    Tensor& tensor = slot();
    const Tensor placeholder = recorder_.input("x", tensor.shape(), tensor.dtype());
    inputs_.push_back(std::exchange(tensor, placeholder));
  }
  void run_plan() {
    const std::vector outputs{slot(), slot()};
    const Plan plan = recorder_.prepare(outputs, {.device = device_, .rewrites = byte() < 200});
    plan.explain().text();
    const std::vector<Tensor> results = plan.run(inputs_);
    plan.run(inputs_, byte() < 128 ? results : std::vector{slot(), Tensor()});
    slot() = plan.run(inputs_)[0];
  }

  void finish_call(const Operator& op, const std::vector<Value>& args) {
    std::vector<Tensor> targets(op.output_count());
    const uint8_t manner = byte();
    if (manner > 220) targets[0] = slot();
    if (manner % 16 == 15) op.explain(args, targets, device_).text();
    for (const Tensor& result : op(args, targets, device_)) slot() = result;
  }
  void call_anything() {
    const Operator& op = pick(world_.ops);
    std::vector<Value> args;
    for (const schema::Argument& arg : tools::schema_of(op.name()).args)
      args.push_back(!arg.is_required() && byte() < 128 ? Value() : value(arg.type));
    finish_call(op, args);
  }
  /// Changes a few arguments of a valid call.
  void call_almost() {
    const Operator& op = pick(world_.ops);
    const schema::Operator& entry = tools::schema_of(op.name());
    const DType type = pick(entry.dtypes);
    std::vector<Value> args = tools::example_call(entry, type, device_);
    for (Value& arg : args) fill(arg);
    for (int changes = byte() % 4; changes > 0; --changes) {
      const size_t index = byte() % args.size();
      const od_value old = args[index].boxed();
      if (old.kind == OD_VALUE_TENSOR && byte() < 200) {
        args[index] = changed(Tensor::share(old.as.tensor));
      } else {
        args[index] = value(entry.args[index].type);
      }
    }
    finish_call(op, args);
  }
  /// An example's elements are garbage.
  void fill(Value& arg) const {
    const auto ones = [&](od_tensor* handle) {
      const Tensor like = Tensor::share(handle);
      return full(like.shape(), 1, like.dtype(), device_);
    };
    const od_value old = arg.boxed();
    if (old.kind == OD_VALUE_TENSOR) arg = ones(old.as.tensor);
    if (old.kind == OD_VALUE_TENSORS) arg = std::vector(old.count, ones(old.as.tensors[0]));
  }
  Tensor changed(const Tensor& tensor) {
    if (tensor.is_placeholder()) return tensor;
    std::vector<int64_t> shape = tensor.shape().to_vector();
    const uint8_t manner = byte() % 3;
    if (manner == 0) {
      Tensor placeholder = recorder_.input("x", shape, tensor.dtype());
      inputs_.push_back(tensor);
      return placeholder;
    }
    if (manner == 1 && !shape.empty()) shape[byte() % shape.size()] = integer();
    return is_float(tensor.dtype()) ? full(shape, real(), tensor.dtype(), device_)
                                    : full(shape, integer(), tensor.dtype(), device_);
  }

  const World& world_;
  std::string_view bytes_;
  Device device_;
  std::array<Tensor, 4> slots_;
  Recorder recorder_;
  std::vector<Tensor> inputs_;
};

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const World world;
  const AllowanceScope allowance(2 << 20);
  Script(world, fuzz::as_text(data, size)).run();
  return 0;
}
