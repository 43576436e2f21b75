// What plans fuse, and the near misses that they leave alone.
#include <limits>
#include <numbers>

#include "mocks/mock_devices.hpp"
#include "ops/rewriting.hpp"

using namespace opdock;
using test::check_fuses;
using test::check_stays;
using test::Scene;

namespace {

constexpr double unseen = -std::numeric_limits<double>::infinity();

Tensor fixed(Ints shape, DType dtype = DType::f32) { return Scene::constant(shape, dtype); }
Tensor projected(Scene& s) { return matmul(s.input({2, 3, 4}), fixed({4, 5})); }
Tensor filtered(Scene& s, const Tensor& bias = {}) {
  return conv(s.input({2, 4, 5, 5}), fixed({6, 2, 3, 3}), bias, {2, 1}, {1, 0, 1, 0}, {1, 1}, 2);
}

Tensor gelu_by_erf(const Tensor& x, double root = std::numbers::sqrt2, double half = 0.5) {
  return x * (erf(x / root) + 1) * half;
}
Tensor gelu_by_tanh(const Tensor& x, double cubic = 0.044715) {
  return x * 0.5 * (tanh((x + pow(x, 3) * cubic) * 0.7978845608028654) + 1);
}

Tensor standardised(const Tensor& x, Ints centre_axes, Ints spread_axes, bool keep = true) {
  const Tensor centred = x - mean(x, centre_axes, keep);
  return centred / sqrt(mean(pow(centred, 2), spread_axes, keep) + 1e-3);
}

Tensor scores_of(Scene& s) { return matmul(s.input({2, 2, 3, 4}), s.input({2, 2, 4, 3})); }
Tensor guarded(const Tensor& weights, double instead = 0) {
  return where(is_nan(weights), instead, weights);
}
Tensor attended(Scene& s, const Tensor& weights) { return matmul(weights, s.input({2, 2, 3, 5})); }
/// The second query sees no key.
Tensor sparse_mask() {
  return reshape(
      tensor({true, false, true, false, false, false, true, true, true}, test::open("reference")),
      {3, 3});
}

}  // namespace

TEST_CASE("bias, residual and activation go into a matrix product") {
  check_fuses([](Scene& s) { return fixed({5}) + projected(s); }, "fused_matmul");
  check_fuses([](Scene& s) { return relu(projected(s) + fixed({5}) + s.input({2, 3, 5})); },
              "fused_matmul");
  // The fused operator would add these two in the other order.
  check_fuses([](Scene& s) { return projected(s) + s.input({2, 3, 5}) + fixed({5}); },
              "fused_matmul add");
  check_fuses([](Scene& s) { return projected(s) + fixed({5}) + s.input({3, 1}) + s.input({5}); },
              "fused_matmul add");
  check_fuses([](Scene& s) { return projected(s) + projected(s); }, "matmul fused_matmul");
  const auto between_reshapes = [](Scene& s) {
    return reshape(gemm(s.input({6, 4}), fixed({4, 5}), fixed({5})), {2, 3, 5});
  };
  check_fuses([&](Scene& s) { return between_reshapes(s) + s.input({2, 3, 5}); },
              "reshape fused_matmul reshape");
  check_fuses([&](Scene& s) { return gelu_by_tanh(between_reshapes(s)); }, "fused_matmul reshape");

  check_stays([&](Scene& s) { return between_reshapes(s) + s.input({3, 5}); });
  check_stays([](Scene& s) { return reshape(projected(s), {2, 5, 3}) + fixed({3}); });
  check_stays([](Scene& s) { return projected(s) + s.input({2, 2, 3, 5}); });
  check_stays([](Scene& s) { return projected(s) + fixed({5}, DType::f64); });
  check_stays([](Scene& s) { return relu(gemm(s.input({3, 4}), fixed({4, 5}), {}, 2)); });
  check_stays(
      [](Scene& s) { return relu(gemm(s.input({3, 4}), fixed({4, 5}), fixed({5}), 1, 0)); });
  check_stays([](Scene& s) { return relu(matmul(s.input({4}), fixed({4, 5}))); });
  check_stays([](Scene& s) {
    return matmul(s.input({3, 4}, DType::i32), fixed({4, 5}, DType::i32)) + fixed({5}, DType::i32);
  });
}

TEST_CASE("a residual and an activation go into a convolution") {
  check_fuses([](Scene& s) { return relu(filtered(s, fixed({6})) + s.input({2, 6, 3, 3})); },
              "fused_conv");
  check_fuses([](Scene& s) { return filtered(s) + s.input({1, 6, 1, 1}); }, "fused_conv");
  check_fuses([](Scene& s) { return minimum(maximum(filtered(s), 0), 6); }, "fused_conv");
  check_fuses([](Scene& s) { return maximum(minimum(filtered(s), 6), 0); }, "fused_conv");
  check_fuses([](Scene& s) { return minimum(relu(filtered(s)), 5); }, "fused_conv minimum");
  check_stays([](Scene& s) { return maximum(filtered(s), 0.1); });
  check_stays([](Scene& s) {
    return maximum(filtered(s),
                   zeros({}, DType::f64, test::open("reference")) + s.input({1}, DType::f64));
  });
}

TEST_CASE("an activation is recognised in its formula, alone and after a product") {
  using Activation = Tensor (*)(const Tensor&);
  const std::pair<const char*, Activation> formulas[] = {
      {"gelu", [](const Tensor& x) { return gelu_by_erf(x); }},
      {"gelu", [](const Tensor& x) { return x * (0.5 * (1 + erf(x * 0.70710678))); }},
      {"gelu", [](const Tensor& x) { return gelu_by_tanh(x); }},
      {"gelu",
       [](const Tensor& x) {
         return 0.5 * x * (1 + tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)));
       }},
      {"gelu", [](const Tensor& x) { return gelu(x, GeluApproximation::tanh); }},
      {"silu", [](const Tensor& x) { return sigmoid(x) * x; }},
      {"hard_swish", [](const Tensor& x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5); }},
      {"hard_swish", [](const Tensor& x) { return x * minimum(maximum(x + 3, 0), 6) / 6; }}};
  for (const auto& formula : formulas) {
    check_fuses([&](Scene& s) { return formula.second(s.input({3, 7})); }, formula.first);
    check_fuses([&](Scene& s) { return formula.second(projected(s)); }, "fused_matmul");
  }
  check_fuses([](Scene& s) { return gelu_by_erf(s.input({9}, DType::f16)); }, "gelu");
  check_fuses([](Scene& s) { return gelu_by_erf(s.input({9}, DType::f64)); }, "gelu");

  check_stays([](Scene& s) { return gelu_by_erf(s.input({9}), 1.414); });
  check_stays([](Scene& s) { return gelu_by_erf(s.input({9}), std::numbers::sqrt2, 0.51); });
  check_stays([](Scene& s) { return gelu_by_erf(s.input({9}, DType::f64), 1.4142135F); });
  check_stays([](Scene& s) { return gelu_by_erf(s.input({9}, DType::i32)); });
  check_stays([](Scene& s) { return gelu_by_tanh(s.input({9}), 0.045); });
  check_stays([](Scene& s) { return s.input({9}) * sigmoid(s.input({9})); });
  check_stays([](Scene& s) {
    const Tensor x = s.input({9});
    return x * sigmoid(x * 1.702) + x * hard_sigmoid(x);
  });
}

TEST_CASE("constants for each channel go into a convolution's epilogue, in their order") {
  const auto normalised = [](const Tensor& x) {
    const Tensor like = fixed({x.shape()[1]});
    return batch_norm(x, fixed(like.shape()), abs(like) + 0.5, fixed(like.shape()), like, 0.1);
  };
  check_fuses([](Scene& s) { return filtered(s) + fixed({6, 1, 1}); }, "conv");
  check_fuses([&](Scene& s) { return normalised(filtered(s)); }, "fused_conv_affine");
  check_fuses(
      [&](Scene& s) { return relu(normalised(filtered(s, fixed({6}))) + s.input({2, 6, 3, 3})); },
      "fused_conv_affine");
  check_fuses([](Scene& s) { return batch_norm(filtered(s), fixed({6}), abs(fixed({6})) + 1); },
              "fused_conv_affine");
  check_fuses(
      [](Scene& s) {
        const Tensor centred = filtered(s) - fixed({1, 6, 1, 1});
        return expand(fixed({6, 1, 1}), centred.shape()) * centred + fixed({6, 1, 1});
      },
      "fused_conv_affine");
  check_fuses([](Scene& s) { return filtered(s) * fixed({6, 1, 1}) - fixed({6, 1, 1}); },
              "fused_conv_affine sub");

  check_stays([](Scene& s) { return filtered(s) * fixed({3}); });
  check_stays([](Scene& s) { return filtered(s) * fixed({6, 3, 1}); });
  check_stays([](Scene& s) { return filtered(s) * s.input({6, 1, 1}); });
  check_stays([](Scene& s) { return fixed({6, 1, 1}) / filtered(s); });
  check_stays([](Scene& s) { return filtered(s) / fixed({6, 1, 1}); });
  check_stays([](Scene& s) { return fixed({6, 1, 1}) - filtered(s); });
  check_stays([](Scene& s) { return projected(s) * fixed({5}); });
  check_stays([&](Scene& s) { return normalised(projected(s)); });
}

TEST_CASE("layer norm and RMS norm are recognised, with their weight and bias") {
  check_fuses(
      [](Scene& s) {
        return standardised(s.input({2, 3, 4}), {-1}, {2}) * fixed({4}) + fixed({4});
      },
      "layer_norm");
  check_fuses(
      [](Scene& s) { return standardised(s.input({2, 3, 4}), {2, 1}, {-2, -1}) + fixed({3, 4}); },
      "layer_norm");
  check_fuses(
      [](Scene& s) {
        const Tensor x = s.input({3, 4});
        return s.input({4}) * (x * (1 / sqrt(mean(x * x, {-1}, true) + 0.5))) + fixed({4});
      },
      "rms_norm add");
  check_fuses([](Scene& s) { return standardised(s.input({4, 4}), {0}, {1}) * fixed({4, 1}); },
              "mean sub rms_norm mul");

  Scene s;
  const Tensor x = s.input({4, 4});
  const std::string apart = "mean sub mul mean add sqrt div";
  CHECK(s.rewritten({standardised(x, {0}, {0})}) == apart);
  CHECK(s.rewritten({standardised(x, {1}, {1}, false)}) == apart);
  CHECK(s.rewritten({x / sqrt(mean(x * x, {1}, true) + -1e-3)}) == "mul mean add sqrt div");
  CHECK(s.rewritten({x / sqrt(mean(pow(x, 4), {1}, true) + 1)}) == "pow mean add sqrt div");
  CHECK(s.rewritten({(layer_norm(x) + fixed({4})) * fixed({4})}) == "layer_norm mul");
}

TEST_CASE("attention is recognised as the exporters write it") {
  check_fuses(
      [](Scene& s) {
        return attended(s, softmax(scores_of(s) / 2 + (1 - s.input({2, 1, 1, 3})) * -9));
      },
      "sub mul transpose fused_attention");
  check_fuses(
      [](Scene& s) {
        const Tensor joined = reshape(s.input({2, 2, 3, 4}), {4, 3, 4});
        const Tensor keys = reshape(permute(joined, {0, 2, 1}), {2, 2, 4, 3});
        const Tensor scores = matmul(s.input({2, 2, 3, 4}) * 0.7, keys * 0.7);
        return attended(s, guarded(softmax(scores + where(s.input(sparse_mask()), 0.0, unseen))));
      },
      "mul where mul fused_attention");
  check_fuses(
      [](Scene& s) {
        const Tensor bias =
            where(s.input(sparse_mask()), 0.0, std::numeric_limits<float>::lowest());
        return attended(s, softmax(bias + scores_of(s)));
      },
      "where transpose fused_attention");
  check_fuses(
      [](Scene& s) {
        return attended(s, guarded(softmax(where(s.input(sparse_mask()), scores_of(s), unseen))));
      },
      "transpose fused_attention");
  check_fuses(
      [](Scene& s) {
        const Tensor future = greater(triangle(abs(fixed({3, 3})) + 1, true, 1), 0);
        return attended(s, softmax(where(future, unseen, scores_of(s))));
      },
      "transpose fused_attention");
  check_fuses(
      [](Scene& s) {
        const Tensor scores = matmul(s.input({2, 3, 4}), transpose(s.input({6, 4}) * 0.5));
        return matmul(softmax(scores + fixed({3, 6}) * 0), s.input({6, 2}));
      },
      "mul reshape reshape reshape fused_attention reshape");
}

TEST_CASE("attention without a guard is fused whatever its mask or bias may hide") {
  check_fuses(
      [](Scene& s) { return attended(s, softmax(where(sparse_mask(), scores_of(s), unseen))); },
      "transpose fused_attention");
  check_fuses(
      [](Scene& s) { return attended(s, softmax(scores_of(s) + log(s.input(sparse_mask())))); },
      "log transpose fused_attention");
}

TEST_CASE("attention is left alone where its meaning would differ") {
  const auto is_recognised = [](const test::Formula& formula) {
    Scene s;
    return s.rewritten({formula(s)}).find("attention") != std::string::npos;
  };
  const test::Formula misses[] = {
      [](Scene& s) { return attended(s, softmax(scores_of(s), 2)); },
      [](Scene& s) { return attended(s, guarded(softmax(scores_of(s)), 1)); },
      [](Scene& s) { return attended(s, softmax(scores_of(s) * 0)); },
      [](Scene& s) { return attended(s, softmax((scores_of(s) + s.input({3})) * 2)); },
      [](Scene& s) {
        return attended(s, softmax(where(s.input(sparse_mask()), scores_of(s), -9)));
      },
      // Broadcasts that `fused_attention` does not make.
      [](Scene& s) { return matmul(softmax(scores_of(s)), s.input({3, 5})); },
      [](Scene& s) { return attended(s, softmax(matmul(s.input({3, 4}), s.input({2, 2, 4, 3})))); },
      [](Scene& s) {
        return attended(s,
                        softmax(matmul(s.input({3, 4}), s.input({4, 3})) + s.input({2, 2, 3, 3})));
      }};
  for (const test::Formula& miss : misses) {
    INFO("miss " << &miss - misses);
    CHECK(!is_recognised(miss));
  }
}

TEST_CASE("a norm of halves loses the casts around it") {
  const auto normed = [](const Tensor& x, DType result) {
    const Tensor wide = cast(x, DType::f32);
    return fixed({8}, result) * cast(wide / sqrt(mean(wide * wide, {-1}, true) + 1e-5), result);
  };
  Scene s;
  const Tensor x = s.input({3, 8}, DType::f16);
  CHECK(s.rewritten({normed(x, DType::f16)}) == "rms_norm");
  CHECK(s.rewritten({normed(x, DType::bf16)}) == "cast rms_norm cast mul");
}

TEST_CASE("attention in f16 takes small factors of its queries into its scale") {
  const auto rewritten = [](DType dtype, double factor) {
    Scene s;
    const Tensor keys = s.input({1, 1, 5, 4}, dtype);
    return s.rewritten({attention(s.input({1, 2, 3, 4}, dtype) * factor * 0.5, keys, keys)});
  };
  CHECK(rewritten(DType::f16, 0.25) == "attention");
  CHECK(rewritten(DType::f16, 2) == "mul attention");
  CHECK(rewritten(DType::f32, 0.25) == "mul mul attention");
}

TEST_CASE("a rotary embedding is recognised if each pair has one angle") {
  const auto rewritten = [](bool repeats, bool negates_second, int64_t cut) {
    Scene s;
    const Tensor x = s.input({2, 3, 8});
    const Tensor half = s.input({3, 4});
    const Tensor angles = concat({half, repeats ? half : s.input({3, 4})}, -1);
    const Tensor first = slice(x, -1, 0, cut);
    const Tensor second = slice(x, -1, cut);
    const Tensor turned = concat({neg(negates_second ? second : first), first}, -1);
    return s.rewritten({sin(angles) * turned + x * cos(angles)});
  };
  CHECK(rewritten(true, true, 4).ends_with("rotary"));
  CHECK(rewritten(false, true, 4).ends_with("add"));
  CHECK(rewritten(true, false, 4).ends_with("add"));
  CHECK(rewritten(true, true, 3).ends_with("add"));
}

TEST_CASE("a norm, a gate and quantization go into a product of few rows with a weight in blocks") {
  const Tensor weight = cast(abs(fixed({5, 2, 4})) * 100, DType::u8);
  const Tensor scales = fixed({5, 2});
  const auto in_integers = [&](const Tensor& x) {
    const auto [values, x_scales] = quantize_blocks(reshape(x, {-1, 2, 8}));
    return block_matmul_int8(values, x_scales, weight, scales);
  };
  Scene s;
  const auto in_floats = [&](const Tensor& x) {
    return s.rewritten({block_matmul(x, weight, scales)});
  };
  const Tensor x = s.input({2, 16});
  const Tensor gate = s.input({2, 16});
  CHECK(in_floats(silu(gate) * rms_norm(x, fixed({16}), -1, 0.5)) == "fused_block_matmul");
  CHECK(in_floats(x * gate) == "fused_block_matmul");
  CHECK(s.rewritten({in_integers(x * relu(gate))}) == "fused_block_matmul");

  CHECK(in_floats(x) == "block_matmul");
  CHECK(in_floats(x * s.input({16})) == "mul block_matmul");
  CHECK(in_floats(rms_norm(x, fixed({16}), 0)) == "rms_norm block_matmul");
  const Tensor many_rows = s.input({9, 16});
  CHECK(s.rewritten({in_integers(many_rows), in_integers(many_rows) + 1}) ==
        "reshape quantize_blocks block_matmul_int8 block_matmul_int8");
}

TEST_CASE("a device that lacks the fused kernels keeps the calls that it has kernels for") {
  check_stays([](Scene& s) { return gelu_by_erf(projected(s) + fixed({5})); }, "plain");
  check_stays([](Scene& s) { return relu(filtered(s)); }, "plain");
  check_stays([](Scene& s) { return attended(s, softmax(scores_of(s))); }, "plain");
  Scene s;
  CHECK(s.rewritten({standardised(s.input({3, 4}), {1}, {1})}, "plain") ==
        "mean sub mul mean add sqrt div");
}

TEST_CASE("a plugin for release 1.0 gets its own fused operators where they mean the same") {
  Scene s;
  const auto on_older = [&](const Tensor& result) { return s.rewritten({result}, "older"); };
  CHECK(on_older(relu(filtered(s) + fixed({6, 1, 1}) + s.input({2, 6, 3, 3}))) == "fused_conv");
  CHECK(on_older(gelu_by_erf(projected(s) + fixed({5}))) == "fused_matmul");
  CHECK(on_older(attended(s, softmax(scores_of(s) / 2 + fixed({3, 3})))) == "transpose attention");

  const test::Formula misses[] = {
      [](Scene& t) { return relu(batch_norm(filtered(t), fixed({6}), abs(fixed({6})) + 1)); },
      [](Scene& t) { return attended(t, softmax(scores_of(t) * 2)); },
      [](Scene& t) { return attended(t, guarded(softmax(scores_of(t)))); },
      [](Scene& t) { return attended(t, softmax(where(sparse_mask(), scores_of(t), unseen))); }};
  CHECK(on_older(attended(s, softmax(scores_of(s) + where(sparse_mask(), 0.0, unseen)))) ==
        "fused_matmul softmax matmul");
  for (const test::Formula& miss : misses) check_stays(miss, "older");
}
