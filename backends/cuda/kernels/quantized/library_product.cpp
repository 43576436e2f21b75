#include "kernels/quantized/library_product.hpp"

#include "kernels/planning/library_kernel.hpp"

namespace opdock::gpu {
namespace {

constexpr int64_t rounded_up(int64_t number, int64_t step) {
  return sdk::ceil_div(number, step) * step;
}

/// `place` is that of a or of b in the layout.
DenseFactorPlan plan_dense_factor(const sdk::ProductLayout& layout, size_t place, bool is_unsigned,
                                  const Device& device) {
  DenseFactorPlan plan;
  sdk::Axes lines;
  for (const sdk::Axis& axis : layout.batches)
    lines.push_back({axis.extent, {axis.strides[place]}});
  if (place == sdk::ProductLayout::a) {
    for (const sdk::Axis& axis : layout.rows) lines.push_back({axis.extent, {axis.strides[place]}});
  } else {
    plan.columns = layout.columns.extent;
    lines.push_back({rounded_up(plan.columns, 4), {layout.columns.strides[place], 1}});
  }
  plan.lines = Walk<2>(lines);
  plan.terms = layout.depth[0].extent;
  plan.padded_terms = rounded_up(plan.terms, 16);
  plan.to_next_term = layout.depth[0].strides[place];
  plan.is_unsigned = is_unsigned;
  plan.teams = Teams({.units = plan.lines.size(),
                      .steps = plan.padded_terms / 16,
                      .units_are_adjacent = plan.to_next_term > 1},
                     device);
  return plan;
}

/// The copy of a constant b is packed once. All else is made in the workspace, in each run.
class LibraryIntegerProduct final : public sdk::Prepared {
 public:
  LibraryIntegerProduct(const od_kernel& library, const IntegerProductPlan& plan,
                        const sdk::Invocation& call, od_preparation& answer)
      : library_(library), plan_(plan) {
    const sdk::Operand b = call.operand(1);
    const sdk::ProductLayout layout = sdk::matmul_layout(call.output(), call.operand(0), b, {});
    a_ = plan_dense_factor(layout, sdk::ProductLayout::a, plan.is_a_unsigned, device_of(call));
    b_ = plan_dense_factor(layout, sdk::ProductLayout::b, plan.is_b_unsigned, device_of(call));
    sums_.padded_columns = rounded_up(plan.columns, 4);
    sums_.quads = Walk<3, 3>(sdk::Axes{{plan.batches.size(), {1, 0, 0}},
                                       {plan.rows.size(), {0, 1, 0}},
                                       {sums_.padded_columns / 4, {0, 0, 4}}});
    const int64_t product_bytes = sums_.quads.size() * 16;
    // The portable kernel needs no memory beside its operands, so a call that fits must still do
    // so.
    if (a_.bytes() + (b.is_constant() ? 0 : b_.bytes()) + product_bytes > int64_t{1} << 30)
      sdk::decline("a library's copies and sums would take over 1 GiB");

    answer.state = library_.data;
    sdk::check(as_library_call(call, nullptr, nullptr, nullptr, [&](const od_invocation* plain) {
      return library_.prepare(plain, &answer);
    }));
    state_ = {answer.state, library_.release};

    const auto reserve = [&](int64_t bytes) {
      const int64_t offset = rounded_up(static_cast<int64_t>(answer.workspace_bytes), alignment);
      answer.workspace_bytes = static_cast<uint64_t>(offset + bytes);
      return offset;
    };
    a_offset_ = reserve(a_.bytes());
    products_offset_ = reserve(product_bytes);
    if (!b.is_constant()) {
      b_offset_ = reserve(b_.bytes());
      return;
    }
    sdk::Preparation preparation(&answer);
    preparation.request_packing(
        b,
        (plan.is_b_unsigned ? "summed columns of u8 " : "summed columns of i8 ") +
            to_string(Ints{plan.batches.size(), plan.terms, plan.columns}),
        static_cast<uint64_t>(b_.bytes()));
    preparation.allow_unpacking();
  }

  void run(const sdk::Invocation& call) const override {
    const sdk::Operand given_b = call.operand(1);
    std::byte* const a = call.workspace() + a_offset_;
    std::byte* const b = given_b.is_packed() ? given_b.data() : call.workspace() + b_offset_;
    std::byte* const products = call.workspace() + products_offset_;
    launch_dense_factor(a_, call.operand(0).data(), a, stream_of(call));
    if (!given_b.is_packed()) launch_dense_factor(b_, given_b.data(), b, stream_of(call));
    sdk::check(as_library_call(call, a, b, products, [&](const od_invocation* plain) {
      return library_.run(state_.get(), plain);
    }));
    LibrarySums sums = sums_;
    sums.products = products;
    sums.row_sums = a + a_.sums_offset();
    sums.column_sums = b + b_.sums_offset();
    launch_finish_sums(plan_, sums, call);
  }

  void pack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    launch_dense_factor(b_, call.operand(0).data(), call.output().data(), stream_of(call));
  }
  void unpack(std::string_view /*format*/, const sdk::Invocation& call) const override {
    launch_restore_factor(b_, call.output().data(), call.operand(0).data(), stream_of(call));
  }

 private:
  /// That of the device's allocations, and so of packed copies and of the workspace.
  static constexpr int64_t alignment = 256;

  template <class Use>
  od_status* as_library_call(const sdk::Invocation& call, void* a, void* b, void* products,
                             Use use) const {
    const int64_t batches = plan_.batches.size();
    const int64_t m = plan_.rows.size();
    const int64_t n = sums_.padded_columns;
    const int64_t k = a_.padded_terms;
    const int64_t shapes[][3] = {{batches, m, k}, {batches, k, n}, {batches, m, n}};
    const int64_t strides[][3] = {{m * k, k, 1}, {n * k, 1, k}, {m * n, n, 1}};
    const auto described = [&](size_t i, od_dtype dtype, void* memory) {
      return od_operand{.struct_size = sizeof(od_operand),
                        .dtype = dtype,
                        .rank = 3,
                        .shape = shapes[i],
                        .strides = strides[i],
                        .memory = memory,
                        .alignment = alignment};
    };
    const od_operand operands[] = {described(0, OD_I8, a), described(1, OD_I8, b),
                                   described(2, OD_I32, products)};
    const od_value args[] = {od_box_operand(&operands[0]), od_box_operand(&operands[1]),
                             od_box_none(), od_box_none(), od_box_bool(0)};
    const od_operand* output = &operands[2];
    od_invocation plain = *call.raw();
    plain.args = args;
    plain.arg_count = std::size(args);
    plain.outputs = &output;
    return use(&plain);
  }

  const od_kernel& library_;
  IntegerProductPlan plan_;
  DenseFactorPlan a_;
  DenseFactorPlan b_;
  LibrarySums sums_;
  int64_t a_offset_ = 0;
  int64_t b_offset_ = 0;
  int64_t products_offset_ = 0;
  std::unique_ptr<const void, void (*)(const void*)> state_{nullptr, nullptr};
};

template <class Args>
std::unique_ptr<sdk::Prepared> prepare_integer_product(const od_kernel& library,
                                                       const od_invocation& signature,
                                                       od_preparation& answer) {
  const Args args(&signature);
  if (args.a().extent(-1) == 0) sdk::decline("a library gets no product whose inner size is 0");
  return std::make_unique<LibraryIntegerProduct>(library, plan_integer_product(args), args, answer);
}

template <class Args>
od_kernel integer_product_through(const od_kernel& library, const char* operator_name) {
  static constexpr od_dtype dtypes[] = {OD_I8, OD_U8};
  od_kernel kernel = kernel_around<prepare_integer_product<Args>>(library, operator_name);
  kernel.dtype_count = std::size(dtypes);
  kernel.dtypes = dtypes;
  return kernel;
}

}  // namespace

std::array<od_kernel, 3> integer_products_through(const od_kernel& library) {
  return {integer_product_through<sdk::IntMatmulArgs>(library, "int_matmul"),
          integer_product_through<sdk::ScaledMatmulArgs>(library, "scaled_matmul"),
          integer_product_through<sdk::QuantizedMatmulArgs>(library, "quantized_matmul")};
}

}  // namespace opdock::gpu
