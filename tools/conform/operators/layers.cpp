#include "conform/operators/layers.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "conform/operators/tolerance.hpp"
#include "schema/json_field.hpp"

namespace opdock::conform {
namespace {

struct LayerRow {
  std::string_view operators;
  /// Such as "M=1,2 K=700..800".
  std::string_view extents;
  /// As in a schema, but an operator takes only the arguments that it has. Without one, those of
  /// the operator's own forms serve that have all the variables.
  std::string_view form = "";
};

constexpr std::string_view matrices =
    "matmul gemm fused_matmul int_matmul scaled_matmul quantized_matmul widening_matmul";
constexpr std::string_view blocks = "block_matmul";
constexpr std::string_view convolutions =
    "conv fused_conv fused_conv_affine int_conv quantized_conv";
constexpr std::string_view attentions = "attention fused_attention";
constexpr std::string_view pools = "max_pool argmax_pool avg_pool";

// clang-format off
constexpr LayerRow layer_rows[] = {
    // Many small matrices, heads, deep sums, a token's step, vocabularies, pixels, tails and layers.
    {matrices, "B=300,1025 M=8,17 K=16,33 N=8,17"},
    {matrices, "K=70001,140000 M=1,5 N=1,7"},
    {matrices, "K=4096,4099,11008 M=1,3,33 N=33,96,257"},
    {matrices, "M=1,4 K=576,1024 N=1536,4096,4100"},
    {matrices, "N=32000,50257,151936 M=1,2,9 K=16,24"},
    {matrices, "M=12544,66001 K=27,32 N=16,33"},
    {matrices, "K=64,80,128 B=12,32 M=1,77,128 N=77,128,300"},
    {matrices, "M=129,263,513 K=257,300,519 N=65,257,515"},
    {matrices, "N=768,1000,3072 M=50,128,197 K=384,768"},
    {matrices, "K=1100,2053 M=135,260 N=70,290"},
    {"einsum", "D=64,80 H=4,12 L=33,77", R"({"operands": [["H", "L", "D"], ["H", "L", "D"]], "equation": "hqd,hkd->hqk"})"},

    {blocks, "B=18,64,128 M=1,2,17 N=576,1000", R"({"x": ["M", "B*32"], "weight": ["N", "B", 16], "scales": ["N", "B"], "zero_points": ["N", "B"], "bits": 4, "bias": ["N"]})"},
    {blocks, "B=7,32 M=1,70 N=200,1536", R"({"x": ["M", "B*128"], "weight": ["N", "B", 64], "scales": ["N", "B"], "zero_points": ["N", "B"], "bits": 4, "addend": ["M", "N"]})"},
    {blocks, "N=49152 M=1,3 B=2,3", R"({"x": ["M", "B*32"], "weight": ["N", "B", 32], "scales": ["N", "B"], "zero_points": ["N", "B"], "bits": 8})"},
    {"block_matmul_int8", "B=18,64,128 M=1,2,70 N=576,1000", R"({"x": ["M", "B", 32], "x_scales": ["M", "B"], "weight": ["N", "B", 16], "scales": ["N", "B"], "zero_points": ["N", "B"], "bits": 4, "bias": ["N"]})"},

    // Depthwise, audio, pointwise, the usual 3 by 3, a stem, and patches.
    {convolutions, "G=96,576 H=7,14,19 K=1,2 S=1,2", R"({"x": [1, "G", "H", "H"], "weight": ["G", 1, "2*K+1", "2*K+1"], "bias": ["G"], "scale": ["G"], "out_zero_point": [], "strides": ["S", "S"], "pads": ["K", "K", "K", "K"], "groups": "G"})"},
    {convolutions, "W=1500 C=80,96 F=96,130 S=1,2", R"({"x": [1, "C", "W"], "weight": ["F", "C", 3], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "strides": ["S"], "pads": [1, 1]})"},
    {convolutions, "C=256,2048 F=96,512,1000 H=7,14 S=1,2", R"({"x": ["1..2", "C", "H", "H"], "weight": ["F", "C", 1, 1], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "strides": ["S", "S"]})"},
    {convolutions, "C=256,512 F=256,500 H=7", R"({"x": [1, "C", "H", "H"], "weight": ["F", "C", 3, 3], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "x_zero_point": [], "addend": [1, "F", "H", "H"], "pads": [1, 1, 1, 1]})"},
    {convolutions, "H=28,37 W=28,41 C=64,67 F=64,129 S=1,2", R"({"x": [1, "C", "H", "W"], "weight": ["F", "C", 3, 3], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "x_zero_point": [], "strides": ["S", "S"], "pads": [1, 1, 1, 1]})"},
    {convolutions, "H=115 F=32,64", R"({"x": [1, 3, "H", "H"], "weight": ["F", 3, 7, 7], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "x_zero_point": [], "strides": [2, 2], "pads": [3, 3, 3, 3]})"},
    {convolutions, "P=16 F=192,384", R"({"x": [1, 3, "14*P", "14*P"], "weight": ["F", 3, "P", "P"], "bias": ["F"], "scale": ["F"], "out_zero_point": [], "strides": ["P", "P"]})"},
    {"conv_transpose", "C=32,67 F=16,33 H=14,19", R"({"x": [1, "C", "H", "H"], "weight": ["C", "F", 4, 4], "bias": ["F"], "strides": [2, 2], "pads": [1, 1, 1, 1]})"},
    {"conv_transpose", "W=130 C=64 F=32", R"({"x": [1, "C", "W"], "weight": ["C", "F", 16], "strides": [8], "pads": [4, 4]})"},
    {"conv_weight_gradient", "C=16,35 F=16,33 H=7,14 S=1,2", R"({"x": [8, "C", "H*S", "H*S"], "gradient": [8, "F", "H", "H"], "window": [3, 3], "strides": ["S", "S"], "pads": [1, 1, 1, 1]})"},
    {pools, "H=56,113 C=32,64", R"({"x": [1, "C", "H", "H"], "window": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]})"},
    {pools, "C=512,2048 H=7", R"({"x": ["1..2", "C", "H", "H"], "window": ["H", "H"]})"},

    // One token against a KV cache, a prompt, and an encoder with a mask. G groups of R heads.
    {attentions, "D=64,128,80,96,256,40 R=1,2,3,4,7,8 G=1,2,3 S=129,512,1031", R"({"query": [1, "G*R", "1..2", "D"], "key": [1, "G", "S", "D"], "value": [1, "G", "S", "D"], "offset": "S+-2"})"},
    {attentions, "R=4,3,8,7,6,16 D=32,64 S=300,4100", R"({"query": [1, "R", 1, "D"], "key": [1, 1, "S", "D"], "value": [1, 1, "S", "D"], "bias": ["S"], "offset": "S+-1"})"},
    {attentions, "D=64,128,32,72,48,160 R=1,2,4 L=33,65,97", R"({"query": [1, "R", "L", "D"], "key": [1, 1, "L", "D"], "value": [1, 1, "L", "D"], "offset": 0})"},
    {attentions, "L=128,197 D=32,64 H=2,3", R"({"query": [1, "H", "L", "D"], "key": [1, "H", "L", "D"], "value": [1, "H", "L", "D"], "mask": [1, 1, 1, "L"], "bias": ["H", "L", "L"], "offset": 0})"},

    // Embedding tables, the choice of a token, and a KV cache.
    {"gather", "V=50257,151936 D=17,32 K=128", R"({"x": ["V", "D"], "indices": ["K", "D"], "axis": 0})"},
    {"gather", "V=128256,1100000 K=300", R"({"x": ["1..3", "V"], "indices": [1, "K"], "axis": 1})"},
    {"gather", "K=197,512 D=384,768 V=514,2050", R"({"x": ["V", "D"], "indices": ["K", "D"], "axis": 0})"},
    {"take", "V=50257,151936 D=17,32 K=128", R"({"x": ["V", "D"], "indices": ["1..2", "K"], "axis": 0})"},
    {"take", "D=768,4096 V=514 K=77", R"({"x": ["V", "D"], "indices": ["K"], "axis": 0})"},
    {"scatter", "V=70001,151936 D=3,16 K=200", R"({"x": ["V", "D"], "indices": ["K", "D"], "updates": ["K", "D"], "axis": 0})"},
    {"scatter", "K=1,300 S=1024 D=64,128", R"({"x": [3, "S", "D"], "indices": [3, "K", "D"], "updates": [3, "K", "D"], "axis": 1})"},
    {"scatter", "K=5000,70001 V=300,100000", R"({"x": ["V"], "indices": ["K"], "updates": ["K"], "axis": 0})"},
    {"nll_loss", "C=1000,50257 N=4,9", R"({"x": ["N", "C"], "targets": ["N"], "weight": ["C"], "axis": -1})"},
    {"top_k", "N=1000,4099,50257 K=1,5,50", R"({"x": ["1..2", "N"], "k": "K", "axis": -1})"},
    {"sort unique", "N=257,1000,4099", R"({"x": ["1..3", "N"]})"},

    {"lstm", "H=64,200,256 I=40,128 N=1,5", R"({"x": ["3..9", "N", "I"], "input_weight": ["4*H", "I"], "hidden_weight": ["4*H", "H"], "bias": ["4*H"], "hidden": ["N", "H"], "cell": ["N", "H"], "couple_gates": 0, "clip": -1, "gate_activation": 0, "candidate_activation": 1, "cell_activation": 1})"},
    {"gru", "H=64,200,256 I=40,128 N=1,5", R"({"x": ["3..9", "N", "I"], "input_weight": ["3*H", "I"], "hidden_weight": ["3*H", "H"], "input_bias": ["3*H"], "hidden_bias": ["3*H"], "hidden": ["N", "H"], "clip": -1, "gate_activation": 0, "candidate_activation": 1})"},
    {"rnn", "H=64,200 I=40,128 N=1,5", R"({"x": ["3..9", "N", "I"], "input_weight": ["H", "I"], "hidden_weight": ["H", "H"], "bias": ["H"], "hidden": ["N", "H"], "clip": -1, "activation": 1})"},
    {"dft", "N=400,512,1024 B=3,9", R"({"x": ["B", "N", "1..2"]})"},
    {"group_norm", "H=16,33 C=4,10", R"({"x": [1, "32*C", "H", "H"], "groups": 32, "weight": ["32*C"], "bias": ["32*C"]})"},
    {"grid_sample", "H=50,64 C=8,32", R"({"x": [1, "C", "H", "H"], "grid": [1, "H", "H+3", 2]})"},
};

constexpr std::string_view by_rank = "sum max mean min argmax argmin softmax log_softmax copy cast";

/// A kernel's paths part at thresholds in several extents at once. These go through the classes of
/// size in combination, with extents from anywhere in each. A is the last axis.
constexpr LayerRow extra_rows[] = {
    {matrices, "M=1,2..4,5..16 K=1100..4095 N=256..1100"},
    {matrices, "M=1,2..4,5..16 K=4096..16000 N=256..330"},
    {matrices, "M=1,2..8 K=256..1000 N=1100..5000"},
    {matrices, "M=1,2..8,9..40 K=64..130 N=8200..40000"},
    {matrices, "N=1,2..8,9..31 M=256..1100 K=1100..4200"},
    {matrices, "N=1..8,32..130 M=4100..20000 K=33..150"},
    {matrices, "K=1..8,9..70 M=520..1500 N=520..1500"},
    {matrices, "M=17..64,65..128 K=4096..9000 N=33..130"},
    {matrices, "M=17..64,65..255 K=256..700 N=1024..2100"},
    {matrices, "M=256..600,1024..1600 K=256..520 N=128..300"},
    {matrices, "M=33..130,128..260 K=1024..3100 N=256..520"},
    {matrices, "K=16400..70000 M=2..40 N=2..40"},
    {matrices, "M=1,2..16 B=2..33 K=64..130 N=520..1100"},
    {matrices, "M=1,2..16 B=2..33 K=520..2100 N=64"},
    {matrices, "B=2..8,65..140 M=33..140 K=33..300 N=33..140"},
    {by_rank, "A=256..800,128..512 B=1025..2500"},
    {by_rank, "A=1025..4200,4096..9000 B=65..200"},
    {by_rank, "A=2..17,17..130 B=4100..14000"},
    {by_rank, "A=16..17 B=262144..270000"},
    {by_rank, "A=262144..270000 B=16..17"},
    {by_rank, "A=9000..70000,70000..160000 B=1..12"},
    {by_rank, "A=1100000..3000000"},
    {by_rank, "A=30..130,256..400 B=30..130 C=12..40"},
    {by_rank, "A=7..57,7..15 B=7..57 C=64..260 D=1..3"},
    {"gather", "K=1..4,33..600 V=256..33000 D=1..70", R"({"x": ["V", "D"], "indices": ["K", "D"], "axis": 0})"},
    {"gather", "K=1..4,33..300 V=300..1100 D=1024..2100", R"({"x": ["V", "D"], "indices": ["K", "D"], "axis": 0})"},
    {"gather", "K=33..600,1024..9000 V=33..5000 B=2..130", R"({"x": ["B", "V"], "indices": ["B", "K"], "axis": 1})"},
    {"gather", "V=2..300,300..70000 K=66000..600000", R"({"x": ["V"], "indices": ["K"], "axis": 0})"},
    {"scatter", "V=2..16,17..4096,17..4096,17..4096,4096..70000 K=140000..300000", R"({"x": ["V"], "indices": ["K"], "updates": ["K"], "axis": 0})"},
    {"scatter", "K=2..64,65..1100,65..1100 V=2..1100 D=64..520", R"({"x": ["V", "D"], "indices": ["K", "D"], "updates": ["K", "D"], "axis": 0})"},
    {"scatter", "K=33..600,1024..5000 V=33..5000 B=2..130", R"({"x": ["B", "V"], "indices": ["B", "K"], "updates": ["B", "K"], "axis": 1})"},
};
// clang-format on

decltype(Layer::extents) read_extents(std::string_view text) {
  decltype(Layer::extents) extents;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    std::vector<Span>& spans = extents.emplace_back(word.substr(0, 1), std::vector<Span>()).second;
    std::istringstream choices(word.substr(2));
    for (std::string choice; std::getline(choices, choice, ',');)
      spans.push_back({std::stoll(choice), std::stoll(choice.substr(choice.rfind('.') + 1))});
  }
  return extents;
}

std::vector<schema::Form> read_form(std::string_view text, const schema::Operator& op) {
  schema::Json forms = schema::Json::array({schema::Json::object()});
  const schema::Json given = schema::Json::parse(text);
  for (const std::string& name : op.argument_names()) {
    if (given.contains(name)) forms[0][name] = given[name];
  }
  return schema::read_forms(schema::Field(forms, op.name), op);
}

bool has_variable(const schema::Form& form, const std::string& name) {
  const auto is_in = [&](const auto& self, const auto& part) -> bool {
    if constexpr (requires { part.variable; }) {
      return part.variable == name;
    } else {
      return std::ranges::any_of(part, [&](const auto& inner) { return self(self, inner); });
    }
  };
  return is_in(is_in, form);
}

}  // namespace

std::vector<Layer> layers_of(const schema::Operator& op, const std::vector<schema::Form>& forms) {
  std::vector<Layer> layers;
  const auto add = [&](const LayerRow& row, bool is_extra) {
    if (!is_among(op.name, row.operators)) return;
    Layer layer{row.form.empty() ? forms : read_form(row.form, op), read_extents(row.extents),
                is_extra};
    for (const auto& extent : layer.extents) {
      std::erase_if(layer.forms,
                    [&](const schema::Form& form) { return !has_variable(form, extent.first); });
    }
    if (row.operators == by_rank) layer.forms.resize(1);
    if (!layer.forms.empty()) layers.push_back(std::move(layer));
  };
  for (const LayerRow& row : layer_rows) add(row, false);
  for (const LayerRow& row : extra_rows) add(row, true);
  return layers;
}

}  // namespace opdock::conform
