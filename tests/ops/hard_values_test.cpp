// Rewrites keep the result on values that punish a change in the order of the steps.
#include <cstdlib>
#include <limits>
#include <numbers>
#include <opdock/opdock.hpp>
#include <random>

#include "mocks/mock_devices.hpp"

using namespace opdock;
using test::Numbers;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::string device_name() {
  const char* name = std::getenv("DEVICE_UNDER_TEST");
  return name != nullptr ? name : "reference";
}

/// A recording and its inputs. The same seed draws the same formula and values for each dtype.
class Trial {
 public:
  using Values = std::vector<double>;

  Trial(uint32_t seed, DType dtype) : random_(seed), dtype_(dtype) {}

  /// The standard's distributions differ between libraries, so none is used.
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  bool flip() { return below(2) == 0; }
  double one_of(std::initializer_list<double> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Multiples of 1/8 from -2 to 2, so that short sums of their products are exact in any order.
  Values coarse(Ints shape, double mean = 0) {
    Values values(static_cast<size_t>(element_count(shape)));
    for (double& value : values) value = mean + static_cast<double>(below(33) - 16) / 8;
    return values;
  }

  /// Ordinary values, or one kind of hard ones. The channels lie along `axis`.
  Values hard(Ints shape, size_t axis) {
    Values values = coarse(shape);
    for (double& value : values) value += static_cast<double>(below(1000)) / 8000;
    const int64_t kind = below(5);
    const double mean = one_of({1e3, -1e6, 1.7e9});
    const double common = one_of({1e-30, 1e-20, 1e10, 1e20});
    Values factors(static_cast<size_t>(shape[axis]));
    for (double& factor : factors) factor = std::pow(10, below(13) - 6);
    const auto run = static_cast<size_t>(element_count(shape.subspan(axis + 1)));
    for (size_t i = 0; i < values.size(); ++i) {
      const double choices[] = {values[i], mean + values[i] * std::max(1.0, std::abs(mean) * 1e-7),
                                values[i] * factors[i / run % factors.size()], values[i] * common,
                                flip() ? 0 : values[i]};
      values[i] = choices[kind];
    }
    return values;
  }

  /// At times, with one element that is not finite.
  Values spoilt(Values values) {
    const double special = one_of({not_a_number, infinity, -infinity});
    if (below(4) == 0) values[below(std::ssize(values))] = special;
    return values;
  }

  Tensor constant(const Values& values, Ints shape) const {
    return cast(tensor(values, shape, DType::f32, test::open("reference")), dtype_);
  }
  Tensor input(const Tensor& value) {
    inputs_.push_back(value);
    return recorder_.input("", value.shape(), value.dtype());
  }
  Tensor input(const Values& values, Ints shape) { return input(constant(values, shape)); }
  Tensor hard_constant(Ints shape, size_t axis = 0) { return constant(hard(shape, axis), shape); }
  Tensor hard_input(Ints shape, size_t axis) { return input(spoilt(hard(shape, axis)), shape); }

  Plan prepare(const Tensor& output, const std::string& device, bool rewrites) const {
    return recorder_.prepare({output}, {test::open(device), 0, Fallback::allow, rewrites});
  }
  Numbers run(const Plan& plan, const std::string& device) const {
    std::vector<Tensor> moved;
    moved.reserve(inputs_.size());
    for (const Tensor& value : inputs_) moved.push_back(value.to(test::open(device)));
    return Numbers(plan.run(moved)[0]);
  }

 private:
  std::mt19937 random_;
  DType dtype_;
  Recorder recorder_;
  std::vector<Tensor> inputs_;
};

bool is_close(double found, double wanted) {
  if (std::isnan(wanted)) return std::isnan(found);
  return found == wanted ||
         (std::isfinite(wanted) && std::abs(found - wanted) <= 1e-4 + 1e-3 * std::abs(wanted));
}

/// Each element must be what the recorded steps give. A fused kernel may round less often than they
/// do, so what they give in f64 is right too. Returns the number of plans that lost calls.
int check_formula(Tensor (*formula)(Trial&), uint32_t trials) {
  const std::string device = device_name();
  int fused = 0;
  for (uint32_t seed = 0; seed < trials; ++seed) {
    Trial trial(seed, DType::f32);
    const Tensor output = formula(trial);
    const Plan plain = trial.prepare(output, device, false);
    const Plan rewritten = trial.prepare(output, device, true);
    fused += rewritten.info().call_count < plain.info().call_count ? 1 : 0;
    const std::vector<double> recorded = trial.run(plain, device).values;
    const std::vector<double> found = trial.run(rewritten, device).values;
    REQUIRE(found.size() == recorded.size());
    if (std::ranges::equal(found, recorded, is_close)) continue;

    Trial wide(seed, DType::f64);
    const std::vector<double> exact =
        wide.run(wide.prepare(formula(wide), "reference", false), "reference").values;
    for (size_t i = 0; i < found.size(); ++i) {
      if (is_close(found[i], recorded[i]) || is_close(found[i], exact[i])) continue;
      FAIL_CHECK("seed " << seed << ", element " << i << ": " << found[i] << ", but recorded "
                         << recorded[i] << " and in f64 " << exact[i] << "\n"
                         << plain.explain().text());
      break;
    }
  }
  return fused;
}

Tensor activated(Trial& t, const Tensor& x) {
  switch (t.below(8)) {
    case 0: return relu(x);
    case 1: return minimum(maximum(x, 0), 6);
    case 2: return x * (erf(x / std::numbers::sqrt2) + 1) * 0.5;
    case 3: return x * 0.5 * (tanh((x + pow(x, 3) * 0.044715) * 0.7978845608028654) + 1);
    case 4: return x * sigmoid(x);
    case 5: return x * minimum(maximum(x + 3, 0), 6) / 6;
    default: return x;
  }
}

/// Some steps with constants for each channel, and an activation. `sample` is one pixel or row of
/// the product, so that taking it off leaves little of a large mean.
Tensor with_epilogue(Trial& t, Tensor y, const Tensor& sample) {
  const Ints channels = y.shape().subspan(1, 1);
  const auto per_channel = [&] { return t.hard_constant(sample.shape(), 1); };
  const Tensor means = t.constant(Numbers(sample).values, sample.shape());
  for (int64_t steps = 1 + t.below(3); steps > 0; --steps) {
    switch (t.below(7)) {
      case 0: y = y - means; break;
      case 1: y = y + per_channel(); break;
      case 2: y = y * per_channel(); break;
      case 3: y = y / per_channel(); break;
      case 4: y = y + t.hard_input(y.shape(), 1); break;
      default: {
        const Tensor variance = abs(t.hard_constant(channels));
        const Tensor weight = t.hard_constant(channels);
        y = batch_norm(y, reshape(means, channels), variance, weight, t.hard_constant(channels));
      }
    }
  }
  return activated(t, y);
}

Tensor convolution(Trial& t) {
  const int64_t taps = t.flip() ? 1 : 3;
  const int64_t groups = t.flip() ? 1 : 4;
  const std::vector<int64_t> shape{1, 4, 4, 5};
  const Trial::Values image = t.hard(shape, 1);
  const Tensor weight = t.hard_constant({groups == 1 ? 17 : 4, 4 / groups, taps, taps}, 1);
  const Tensor bias = t.flip() ? t.hard_constant({weight.shape()[0]}) : Tensor();
  const auto filtered = [&](const Tensor& x) {
    return conv(x, weight, bias, {1, 1}, {0, 0, 0, 0}, {1, 1}, groups);
  };
  const Tensor sample = slice(slice(filtered(t.constant(image, shape)), 2, 0, 1), 3, 0, 1);
  return with_epilogue(t, filtered(t.input(t.spoilt(image), shape)), sample);
}

Tensor linear(Trial& t) {
  const std::vector<int64_t> shape{t.flip() ? 1 : 7, t.flip() ? 2 : 9};
  const Trial::Values rows = t.hard(shape, 1);
  const Tensor weight = t.hard_constant({shape[1], 18});
  const Tensor sample = slice(matmul(t.constant(rows, shape), weight), 0, 0, 1);
  return with_epilogue(t, matmul(t.input(t.spoilt(rows), shape), weight), sample);
}

Tensor lone_activation(Trial& t) { return activated(t, t.hard_input({3, 20}, 1)); }

Tensor norm(Trial& t) {
  Tensor x = t.hard_input({3, 20}, static_cast<size_t>(t.below(2)));
  if (t.flip()) x = x - mean(x, {-1}, true);
  const Tensor deviation = sqrt(mean(pow(x, 2), {-1}, true) + t.one_of({1e-5, 1e-12}));
  x = t.flip() ? x / deviation : x * (1 / deviation);
  if (t.flip()) x = x * t.hard_constant({20});
  return t.flip() ? x + t.hard_constant({20}) : x;
}

/// For each query and key, `shown` or `hidden`. The second query sees no key.
Trial::Values visibility(Trial& t, int64_t queries, int64_t keys, double shown, double hidden) {
  Trial::Values values(static_cast<size_t>(queries * keys));
  for (int64_t i = 0; i < queries * keys; ++i)
    values[i] = i / keys == 1 || t.below(3) == 0 ? hidden : shown;
  return values;
}

// A softmax magnifies the rounding of large scores, so their dot products are kept exact.
Tensor self_attention(Trial& t) {
  const int64_t queries = t.flip() ? 2 : 9;
  const int64_t keys = t.below(8) == 0 ? 131 : 5;
  const auto operand = [&](Ints shape, double mean) {
    return t.input(t.spoilt(t.coarse(shape, mean)), shape);
  };
  Tensor query = operand({2, queries, 4}, t.one_of({0, 0, 40}));
  Tensor columns = transpose(operand({2, keys, 4}, t.one_of({0, 0, -40})));
  if (t.below(4) == 0) {
    query = query * 0x1p-80;
    columns = columns * 0x1p80;
  }
  Tensor scores = matmul(query, columns);
  if (t.flip()) scores = scores * t.one_of({0.3, 0.125, 5});
  if (t.flip()) scores = scores / t.one_of({2, 3});
  if (t.flip()) {
    const double hidden = t.one_of({-infinity, -1e9, std::numeric_limits<float>::lowest()});
    const Tensor bias =
        t.constant(t.spoilt(visibility(t, queries, keys, 0.5, hidden)), {queries, keys});
    scores = scores + (t.flip() ? t.input(bias) : bias);
  }
  if (t.below(3) == 0) {
    const Tensor mask = greater(t.constant(visibility(t, queries, keys, 1, 0), {queries, keys}), 0);
    scores = where(t.flip() ? t.input(mask) : mask, scores, -infinity);
  }
  Tensor weights = softmax(scores);
  if (t.flip()) weights = where(is_nan(weights), 0, weights);
  return matmul(weights, operand({2, keys, 3}, t.one_of({0, 1e6, 1e30})));
}

}  // namespace

TEST_CASE("the epilogue of a convolution keeps its result") {
  CHECK(check_formula(convolution, 300) > 30);
}

TEST_CASE("the epilogue of a matrix product keeps its result") {
  CHECK(check_formula(linear, 300) > 30);
}

TEST_CASE("an activation keeps the result of its formula") {
  CHECK(check_formula(lone_activation, 200) > 30);
}

TEST_CASE("a norm keeps the result of its formula") { CHECK(check_formula(norm, 200) == 200); }

TEST_CASE("attention keeps its result, its zero rows and its NaN") {
  CHECK(check_formula(self_attention, 400) > 20);
}
