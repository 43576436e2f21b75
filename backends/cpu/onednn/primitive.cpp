#include "onednn/primitive.hpp"

#include <cstdlib>

#include "machine/cache_line.hpp"
#include "machine/threads.hpp"

namespace opdock::cpu::onednn {
namespace {

dnnl::memory over(const dnnl::memory::desc& layout, const std::byte* data) {
  return {layout, engine(), const_cast<std::byte*>(data)};
}

void execute(const dnnl::primitive& primitive, int threads,
             const std::unordered_map<int, dnnl::memory>& arguments) {
  const ThreadBudget budget(threads);
  dnnl::stream stream(engine());  // A stream serves one thread at a time.
  primitive.execute(stream, arguments);
  stream.wait();
}

/// That cache counts entries, not bytes, and would keep a model's code after the model is closed.
/// The host caches prepared kernels anyway. It is the whole process's, so a user's choice stands.
void turn_primitive_cache_off() {
  if (std::getenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == nullptr &&
      std::getenv("DNNL_PRIMITIVE_CACHE_CAPACITY") == nullptr)
    dnnl::set_primitive_cache_capacity(0);
}

}  // namespace

const dnnl::engine& engine() {
  // Never destroyed, since the host may release a primitive while the process exits.
  static const auto* const cpu = [] {
    turn_primitive_cache_off();
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *cpu;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

dnnl::memory::desc strided_layout(Ints shape, Ints strides) {
  return {shape.to_vector(), dnnl::memory::data_type::f32, strides.to_vector()};
}

dnnl::memory::desc any_layout(Ints shape) {
  return {shape.to_vector(), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

Primitive::Primitive(const dnnl::primitive_desc& descriptor,
                     const dnnl::memory::desc& given_weights, bool weights_are_constant,
                     int threads)
    : primitive_(descriptor),
      source_(descriptor.src_desc(0)),
      given_weights_(given_weights),
      weights_(descriptor.weights_desc(0)),
      destination_(descriptor.dst_desc(0)),
      scratchpad_(descriptor.scratchpad_desc()),
      weights_are_constant_(weights_are_constant),
      threads_(threads) {
  if (weights_ != given_weights_) {
    // A reorder from one f32 layout to another uses no scratchpad.
    reorder_ =
        dnnl::reorder(dnnl::reorder::primitive_desc(engine(), given_weights_, engine(), weights_));
  }
}

int64_t Primitive::scratchpad_bytes() const {
  return in_whole_cache_lines(static_cast<int64_t>(scratchpad_.get_size()));
}

ProductNeeds Primitive::needs() const {
  const auto weight_bytes = static_cast<int64_t>(weights_.get_size());
  // oneDNN does not tell. It reserves as much for each piece of code that it generates.
  constexpr int64_t prepared_bytes = int64_t{256} * 1024;
  if (!reorder_) return {scratchpad_bytes(), 0, "", prepared_bytes};
  if (reorders_in_run()) return {scratchpad_bytes() + weight_bytes, 0, "", prepared_bytes};
  return {scratchpad_bytes(), weight_bytes,
          "oneDNN f32 " + layout_name(weights_) + " from " + layout_name(given_weights_),
          prepared_bytes};
}

void Primitive::pack(std::byte* packed, const std::byte* weights) const {
  execute(reorder_, threads_,
          {{DNNL_ARG_FROM, over(given_weights_, weights)}, {DNNL_ARG_TO, over(weights_, packed)}});
}

void Primitive::unpack(std::byte* weights, const std::byte* packed) const {
  const ThreadBudget budget(threads_);
  const dnnl::reorder back(
      dnnl::reorder::primitive_desc(engine(), weights_, engine(), given_weights_));
  execute(back, threads_,
          {{DNNL_ARG_FROM, over(weights_, packed)}, {DNNL_ARG_TO, over(given_weights_, weights)}});
}

void Primitive::run(const ProductData& data) const {
  const std::byte* weights = data.b;
  if (reorders_in_run()) {
    std::byte* reordered = data.workspace + scratchpad_bytes();
    pack(reordered, weights);
    weights = reordered;
  }
  std::unordered_map<int, dnnl::memory> arguments{{DNNL_ARG_SRC, over(source_, data.a)},
                                                  {DNNL_ARG_WEIGHTS, over(weights_, weights)},
                                                  {DNNL_ARG_DST, over(destination_, data.out)}};
  if (scratchpad_bytes() != 0) {
    arguments.emplace(DNNL_ARG_SCRATCHPAD, over(scratchpad_, data.workspace));
  }
  execute(primitive_, threads_, arguments);
}

}  // namespace opdock::cpu::onednn
