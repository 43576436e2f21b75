#include "conform/operators/oracle.hpp"

#include <cmath>
#include <cstring>

#include "conform/operators/periods.hpp"
#include "conform/worker/case.hpp"

namespace opdock::conform {
namespace {

Bytes elements_of(const Tensor& tensor) {
  Bytes elements(tensor.byte_count());
  tensor.read(elements);
  return elements;
}

enum class Part : uint8_t { whole, period };

/// The inputs as tensors on a device in host memory, which borrow the trial's bytes.
std::vector<Tensor> borrow_inputs(const Trial& trial, Device host, Part part) {
  std::vector<Tensor> tensors;
  tensors.reserve(trial.inputs.size());
  for (const Trial::Input& input : trial.inputs) {
    const Array& array = input.array;
    tensors.push_back(wrap({array.bytes.data(), array.offset, true, nullptr}, array.dtype,
                           part == Part::whole ? array.shape : input.period, array.strides, host));
  }
  return tensors;
}

/// A decomposition on halves would round after each step, where a kernel rounds once.
std::vector<Tensor> compute(const Trial& trial, Device reference) {
  const schema::Operator& op = trial.op();
  std::vector<Tensor> inputs = borrow_inputs(trial, reference, Part::period);
  const bool widens =
      !op.domain().empty() && is_half(trial.dtype) && op.takes(DType::f32) && !op.type_arg;
  for (size_t i = 0; widens && i < inputs.size(); ++i) {
    if (!op.args[trial.inputs[i].arg].dtype) inputs[i] = call("cast", {inputs[i], DType::f32});
  }
  std::vector<Tensor> results = trial.entry->op(trial.arguments(inputs), {}, reference);
  for (size_t i = 0; widens && i < results.size(); ++i) {
    if (!op.outputs[i].dtype && !op.outputs[i].dtype_arg)
      results[i] = call("cast", {results[i], trial.dtype});
  }
  return results;
}

/// Small integers, whose every sum is exact in f32.
bool has_exact_sums(const Trial& trial) {
  constexpr int64_t most_terms = 1 << 22;
  return is_among(trial.op().name, "sum matmul") && !is_half(trial.dtype) &&
         trial.source.values == Values::ties && trial.inputs[0].array.count() <= most_terms;
}

/// Kernels see some axes of one element that callers do not.
Shape without_units(Ints shape) {
  Shape extents = shape.to_vector();
  std::erase(extents, 1);
  return extents;
}

std::string index_text(size_t element, Ints shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    index[axis] = static_cast<int64_t>(element % shape[axis]);
  return to_string(index);
}

}  // namespace

void inspect(const Trial& trial, Device reference,
             std::function<void(const od_invocation&)> visit) {
  const std::vector<Value> args = trial.arguments(borrow_inputs(trial, reference, Part::whole));
  std::vector<od_value> boxed;
  boxed.reserve(args.size());
  for (const Value& arg : args) boxed.push_back(arg.boxed());
  const auto visitor = [](void* context, const od_invocation* call) {
    return catch_as_status(od_status_create,
                           [&] { (*static_cast<decltype(visit)*>(context))(*call); });
  };
  check(od_call_inspect(trial.entry->op.raw(), boxed.data(), static_cast<uint32_t>(boxed.size()),
                        visitor, &visit));
}

Oracle::Oracle(const Trial& trial, Device reference) : trial_(trial), reference_(reference) {
  // Else an operator that the reference lacks could be answered by the very plugin under test.
  set_fallback(Fallback::error);
  const schema::Operator& op = trial.op();
  try {
    results_ = compute(trial, reference);
  } catch (const Error& error) {
    if (error.code() == OD_INVALID_ARGUMENT && op.kind == schema::Kind::composite) {
      inspect(trial, reference, [](const od_invocation&) {});
      Failure failure(fmt::format("its rule accepts a call that its decomposition cannot make: {}",
                                  error.what()));
      failure.details = trial.describe();
      throw failure;
    }
    if (error.code() != OD_OUT_OF_RANGE && error.code() != OD_UNSUPPORTED) throw;
    answer_ = error.code() == OD_OUT_OF_RANGE ? Answer::bad_index : Answer::unknown;
  }
}

void Oracle::check_ending(const std::optional<Error>& error) const {
  if (answer_ != Answer::bad_index) {
    const bool could_be_right =
        answer_ == Answer::unknown && error && error->code() == OD_OUT_OF_RANGE;
    if (error && !could_be_right) throw Error(*error);
  } else if (!error) {
    fail("an index is out of range, but no error was reported");
  } else if (error->code() != OD_OUT_OF_RANGE) {
    fail("an index is out of range, but the error's code is {}, not OD_OUT_OF_RANGE: {}",
         error->code(), error->what());
  }
}

Shape Oracle::shape_of(size_t output) const {
  Shape shape = results_[output].shape().to_vector();
  for (const auto& [axis, extent] : trial_.repeated_axes) shape.end()[axis] = extent;
  return shape;
}

Bytes Oracle::whole(const std::vector<Tensor>& results, size_t output) const {
  const Tensor& result = results[output];
  Bytes elements = elements_of(result);
  if (trial_.repeated_axes.empty()) return elements;
  return tiled(elements, size_of(result.dtype()), result.shape().to_vector(), shape_of(output));
}

std::vector<double> Oracle::terms_of(size_t output) const {
  std::vector<double> terms =
      sizes_of_terms(trial_.op(), trial_.arguments(borrow_inputs(trial_, reference_, Part::period)),
                     output, reference_);
  if (trial_.repeated_axes.empty()) return terms;
  const std::span<const std::byte> period = std::as_bytes(std::span(terms));
  const Bytes all = tiled({period.begin(), period.end()}, sizeof(double),
                          results_[output].shape().to_vector(), shape_of(output));
  terms.resize(all.size() / sizeof(double));
  std::memcpy(terms.data(), all.data(), all.size());
  return terms;
}

double Oracle::sensitivity_of(size_t output, double share) const {
  // A few elements may all happen to move little.
  constexpr size_t enough = 256;
  Trial moved = trial_;
  for (size_t i = 0; i < moved.inputs.size(); ++i)
    perturb(moved.inputs[i].array, share, trial_.source.seed + i);
  const auto numbers = [](const Tensor& x) {
    return call("cast", {x, DType::f64}).values<double>();
  };
  const std::vector<double> before = numbers(results_[output]);
  const std::vector<double> after = numbers(compute(moved, reference_)[output]);
  double largest = before.size() < enough ? share : 0;
  for (size_t i = 0; i < before.size(); ++i) {
    const double change = std::max(std::abs(after[i] - before[i]), share * std::abs(before[i]));
    if (std::isfinite(change)) largest = std::max(largest, change);
  }
  return largest;
}

Leeway Oracle::leeway_for(size_t output) const {
  const od_device_info& device = trial_.theme->subject->device.info();
  const Arithmetic& arithmetic = trial_.theme->arithmetic;
  Leeway leeway = leeway_of(device, trial_.op(), arithmetic, dtype_of(output));
  leeway.is_exact = has_exact_sums(trial_);
  const double error = factor_error(device, dtype_of(output));
  if (error != 0 && arithmetic.products == Arithmetic::Products::of_inputs &&
      trial_.input_bits == 0)
    leeway.share += error * (2 + error);
  if (error != 0 && arithmetic.products == Arithmetic::Products::inner)
    leeway.absolute += 4 * sensitivity_of(output, error);
  if (device.flush_denormals != 0 && !arithmetic.only_moves) {
    Trial flushed = trial_;
    bool differs = false;
    for (Trial::Input& input : flushed.inputs)
      differs |= flushes(device, input.array.dtype) && flush_denormals(input.array);
    if (differs) leeway.alternative = whole(compute(flushed, reference_), output);
  }
  return leeway;
}

void Oracle::check_result(size_t output, const Array& actual) const {
  if (answer_ != Answer::results) return;
  const std::string& name = trial_.op().outputs[output].name;
  const DType dtype = dtype_of(output);
  const Shape shape = shape_of(output);
  require(actual.dtype == dtype && without_units(actual.shape) == without_units(shape),
          "'{}' is {}, but should be {}{}", name, actual.text(), name_of(dtype), to_string(shape));
  const Bytes expected = whole(results_, output);
  const Bytes found = actual.elements();
  if (found.empty() || std::memcmp(found.data(), expected.data(), found.size()) == 0) return;
  Leeway leeway = leeway_for(output);
  const auto compare = [&] {
    return find_difference(
        trial_.op(), dtype, expected, found, [&] { return terms_of(output); }, leeway);
  };
  std::optional<Difference> difference = compare();
  if (!difference) return;
  const auto message = [&] {
    const size_t place = difference->element * size_of(dtype);
    return fmt::format(
        "{}{} is {}, but should be {}{} ({} of {} elements are wrong)", name,
        index_text(difference->element, shape), number_text(&found[place], dtype),
        number_text(&expected[place], dtype),
        difference->allowed == 0 ? "" : fmt::format(" within {:.2g}", difference->allowed),
        difference->count, element_count(shape));
  };
  if (Excuse* excuse = trial_.theme->excuse) {
    excuse->use(message());
    leeway.share += excuse->bound.relative;
    leeway.absolute += excuse->bound.absolute;
    if (!(difference = compare())) return;
  }

  const size_t place = difference->element * size_of(dtype);
  const bool is_garbage =
      trial_.garbage != std::byte{0} && size_of(dtype) > 1 &&
      std::ranges::count(std::span(&found[place], size_of(dtype)), trial_.garbage) ==
          static_cast<int64_t>(size_of(dtype));
  Failure failure(message());
  failure.details = {name + ": " + actual.text(),
                     "expected " + elements_text(expected, dtype, difference->element),
                     "actual   " + elements_text(found, dtype, difference->element)};
  if (is_garbage)
    failure.details.emplace_back(
        "those bits are the garbage that memory starts with: the element was not written, or was "
        "made from what is no input");
  failure.element = static_cast<int64_t>(difference->element);
  throw failure;
}

void check_untouched(std::string_view name, const Array& before, const Array& after,
                     bool is_output) {
  std::optional<Array> restored;
  if (is_output) restored.emplace(after).set_elements(before.elements());
  const Bytes& now = restored ? restored->bytes : after.bytes;
  if (std::memcmp(now.data(), before.bytes.data(), now.size()) == 0) return;

  const auto place =
      static_cast<size_t>(std::ranges::mismatch(now, before.bytes).in1 - now.begin());
  const size_t end = before.offset + before.span_bytes();
  Failure failure(
      place < before.offset
          ? fmt::format("it wrote {} bytes before the start of {}", before.offset - place, name)
      : place >= end ? fmt::format("it wrote past the end of {}: to byte {}, of {}", name,
                                   place - before.offset, before.span_bytes())
      : is_output    ? fmt::format("it wrote between the elements of {}, at byte {}", name,
                                   place - before.offset)
                     : fmt::format("it changed {}, at byte {}", name, place - before.offset));
  failure.details = {fmt::format("{} is {}", name, before.text())};
  if (!is_output && place >= before.offset && place < end) {
    failure.details.push_back("expected " + elements_text(before.elements(), before.dtype));
    failure.details.push_back("actual   " + elements_text(after.elements(), after.dtype));
  }
  throw failure;
}

}  // namespace opdock::conform
