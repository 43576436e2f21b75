// Convolutions reach the stand-in for a library, which like cuDNN takes no mixed formats. This
// needs OPDOCK_FAST_PATHS=always.
#include <opdock/opdock.hpp>

#include "support/array.hpp"
#include "support/checks.hpp"
#include "support/weights.hpp"

using namespace opdock;
using namespace opdock::test;

namespace {

bool is_mixed(const Explanation& explanation) {
  return explanation.text().find("mixes no formats") != std::string::npos;
}

Tensor channels_first(const Tensor& image) { return permute(image, {0, 3, 1, 2}); }

}  // namespace

TEST_CASE("constant weights are packed for images with channels last, and come back for others") {
  const Device device("gpusim:0");
  const Device host("reference");
  const Tensor first = small_numbers({6, 4, 3, 3}, host);
  const Tensor second = small_numbers({5, 6, 2, 2}, host);
  const Tensor bias = small_numbers({5}, host);
  const Tensor weights[] = {weight_like(first), weight_like(second)};
  for (const bool channels_last : {true, false}) {
    const auto network = [&](const Tensor& image, const Tensor& a, const Tensor& b) {
      return conv(relu(conv(channels_last ? channels_first(image) : image, a)), b, bias);
    };
    const Tensor image = small_numbers(channels_last ? Shape{2, 7, 8, 4} : Shape{2, 4, 7, 8}, host);
    Recorder recorder;
    const Tensor y =
        network(recorder.input("image", image.shape(), DType::f32), weights[0], weights[1]);
    const Plan plan = recorder.prepare({y}, {device});
    CHECK(!is_mixed(plan.explain()));
    CHECK(Numbers(plan.run({image})[0]) == Numbers(network(image, first, second)));
  }
}

TEST_CASE("a weight that may change is given the format of x in each call") {
  const Device device("gpusim:0");
  const Tensor x = channels_first(small_numbers({1, 5, 6, 3}, device));
  const Tensor weight = small_numbers({4, 3, 2, 2}, device);
  CHECK(!is_mixed(Operator("conv").explain({x, weight})));
  for (int round = 0; round < 2; ++round) {
    const Device host("reference");
    CHECK(Numbers(conv(x, weight)) == Numbers(conv(x.to(host), weight.to(host))));
    add_into(weight, weight, 1);
  }
  const Tensor gapped = slice(small_numbers({1, 3, 5, 12}, device), 3, 0, 12, 2);
  CHECK(is_mixed(Operator("conv").explain({gapped, weight})));
}

TEST_CASE("convolutions in halves take the channels last, and keep them so") {
  const Device device("gpusim:0");
  const Device host("reference");
  const Tensor image = small_numbers({2, 4, 5, 6}, host);
  const Tensor first = small_numbers({3, 4, 2, 2}, host);
  const Tensor second = small_numbers({3, 3, 1, 1}, host);
  const Tensor bias = small_numbers({3}, host);
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    const auto network = [&](const Tensor& x, Device place) {
      const auto given = [&](const Tensor& weight) { return cast(weight, dtype).to(place); };
      const Tensor y = relu(conv(x, given(first), given(bias)));
      return relu(conv(y, given(second)) + y);
    };
    const Tensor x = cast(image, dtype);
    const Tensor expected = network(x, host);
    const Tensor eager = network(x.to(device), device);
    CHECK((eager.strides()[1] == 1) == (dtype != DType::f32));
    CHECK(Numbers(eager) == Numbers(expected));

    Recorder recorder;
    const Tensor y = network(recorder.input("image", x.shape(), dtype), host);
    const Plan plan = recorder.prepare({y}, {device});
    CHECK(!is_mixed(plan.explain()));
    CHECK(Numbers(plan.run({x})[0]) == Numbers(expected));
  }
  const Tensor x = cast(image, DType::f16).to(device);
  const Tensor weight = cast(first, DType::f16).to(device);
  const Tensor row_major = empty({2, 3, 4, 5}, DType::f16, device);
  conv_into(row_major, x, weight);
  CHECK(Numbers(row_major) == Numbers(conv(x, weight)));
}

TEST_CASE("TF32 is stated only by the device that allows it, and has its channels last too") {
  const Device device("gpusim:1");
  CHECK_FAILS(device.set_option("tf32", "yes"), "write on or off", OD_INVALID_ARGUMENT);
  for (const bool is_on : {true, false, true}) {
    device.set_option("tf32", is_on ? "on" : "off");
    device.set_option("autotune", is_on ? "off" : "on");
    CHECK(device.info().product_bits == (is_on ? 10 : 0));
  }
  CHECK(Device("gpusim:0").info().product_bits == 0);
  CHECK(
      conv(small_numbers({1, 3, 4, 4}, device), small_numbers({2, 3, 2, 2}, device)).strides()[1] ==
      1);
}
