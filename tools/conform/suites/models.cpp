// The models suite: folders that hold model.onnx and test_data_set_N/{input,output}_N.pb.
#include <cmath>
#include <cstring>
#include <opdock/onnx.hpp>

#include "conform/operators/routes.hpp"
#include "conform/suites/suites.hpp"

namespace opdock::conform {
namespace {

namespace fs = std::filesystem;

/// ONNX's own runner allows the same share. Halves get their epsilon where that is more.
constexpr double relative_error = 1e-3;
constexpr double absolute_error = 1e-6;

std::vector<fs::path> files_of(const fs::path& set, std::string_view role) {
  std::vector<fs::path> files;
  for (fs::path file; fs::exists(file = set / fmt::format("{}_{}.pb", role, files.size()));)
    files.push_back(file);
  return files;
}

/// A plain port may declare no type, so its file alone decides.
ModelValue read_for(const od_model_port& port, const fs::path& file, Device host) {
  return is_plain_tensor(port) ? read_onnx_tensor(file, host) : read_onnx_value(file, port, host);
}

/// What a device's stated precision adds for every element: a share of the largest one, since a sum
/// that cancels is only as exact as its terms.
double stated_error(const od_device_info& device, const Bytes& wanted, DType dtype) {
  const double share = 4 * (factor_error(device, dtype) + 0x1p-23 * device.function_ulps);
  double largest = 0;
  for (size_t place = 0; share != 0 && place < wanted.size(); place += size_of(dtype)) {
    const double size = std::abs(number_at(&wanted[place], dtype));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  return share * largest;
}

void compare(const std::string& name, const Tensor& expected, const Tensor& actual,
             const od_device_info& device, Excuse* excuse) {
  const DType dtype = expected.dtype();
  require(actual.dtype() == dtype && actual.shape() == expected.shape(),
          "{} is {}{}, but should be {}{}", name, name_of(actual.dtype()),
          to_string(actual.shape()), name_of(dtype), to_string(expected.shape()));
  Bytes wanted(expected.byte_count());
  Bytes found(wanted.size());
  expected.read(wanted);
  actual.read(found);
  const size_t size = size_of(dtype);
  const double share = std::max(relative_error, precision_of(dtype).epsilon);
  const double amount = absolute_error + stated_error(device, wanted, dtype);
  for (size_t place = 0; place < wanted.size(); place += size) {
    if (std::memcmp(&wanted[place], &found[place], size) == 0) continue;
    const double a = number_at(&wanted[place], dtype);
    const double b = number_at(&found[place], dtype);
    if (std::isnan(a) && std::isnan(b)) continue;
    const double allowed = is_float(dtype) ? amount + share * std::abs(a) : 0;
    if (is_float(dtype) && std::isfinite(a) && std::abs(a - b) <= allowed) continue;
    Failure failure(fmt::format("element {} of {} is {}, but should be {}", place / size, name,
                                number_text(&found[place], dtype),
                                number_text(&wanted[place], dtype)));
    if (excuse != nullptr && excuse->covers(a, b, allowed, failure.what())) continue;
    failure.details = {"expected " + elements_text(wanted, dtype, place / size),
                       "actual   " + elements_text(found, dtype, place / size)};
    throw failure;
  }
}

void compare(const std::string& name, const ModelValue& expected, const ModelValue& actual,
             const od_device_info& device, Excuse* excuse) {
  require(actual.kind == expected.kind, "{} is {}empty, unlike what is expected", name,
          actual.kind == OD_MODEL_VALUE_NONE ? "" : "not ");
  require(actual.tensors.size() == expected.tensors.size(), "{} has {} tensors, but should have {}",
          name, actual.tensors.size(), expected.tensors.size());
  for (size_t i = 0; i < actual.tensors.size(); ++i) {
    // Strings are numbered as they first appear, so equal ones have equal positions.
    compare(actual.kind == OD_MODEL_VALUE_SEQUENCE ? fmt::format("tensor {} of {}", i, name) : name,
            expected.tensors[i], actual.tensors[i], device, excuse);
  }
  require(actual.strings == expected.strings, "{} has other strings than it should", name);
}

void run_set(const Subject& subject, const Model& model, const fs::path& set, Result& result,
             Excuse* excuse) {
  const std::string label = set.filename().string();
  const std::vector<fs::path> given = files_of(set, "input");
  const std::vector<fs::path> expected = files_of(set, "output");
  NamedValues inputs;
  // The files leave out the inputs that have defaults, unless there are enough for those too.
  for (const od_model_port* port : model.inputs()) {
    const size_t next = inputs.size();
    if (next < given.size() && (port->has_default == 0 || given.size() == model.inputs().size()))
      inputs[port->name] = read_for(*port, given[next], subject.reference);
  }
  require(inputs.size() == given.size() && expected.size() == model.outputs().size(),
          "{} has {} inputs and {} outputs, but the model has {} and {}", label, given.size(),
          expected.size(), model.inputs().size(), model.outputs().size());
  for (const Model::Stage& stage : model.stages_of_values(inputs))
    note_routes(subject, stage.plan.explain(), result);
  const std::vector<ModelValue> outputs = model.run_values(inputs);
  ++result.trials;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const od_model_port& port = *model.outputs()[i];
    compare(fmt::format("'{}' in {}", port.name, label),
            read_for(port, expected[i], subject.reference), outputs[i], model.device().info(),
            excuse);
  }
}

void run_model(const Subject& subject, const fs::path& folder, CaseRun& run) {
  std::vector<fs::path> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_"))
      sets.push_back(entry.path());
  }
  if (sets.empty()) throw Skip("it has no folder test_data_set_N");
  std::ranges::sort(sets);
  set_fallback(Fallback::allow);
  set_threads(0);
  // What the frontend refuses says nothing about the device. What the device refuses is a failure.
  std::optional<Model> model;
  try {
    model.emplace(folder / "model.onnx", PlanOptions{subject.device});
    run.for_each_trial(static_cast<uint32_t>(sets.size()), [&](uint32_t i) {
      run_set(subject, *model, sets[i], run.result, run.excuse);
    });
  } catch (const Error& error) {
    if (error.code() != OD_UNSUPPORTED) throw;
    if (model && subject.device != subject.reference) {
      const Model elsewhere(folder / "model.onnx", PlanOptions{subject.reference});
      Result unused;
      try {
        for (const fs::path& set : sets) run_set(subject, elsewhere, set, unused, nullptr);
      } catch (const Error&) {
        throw Skip(error.what());
      }
      throw;
    }
    throw Skip(error.what());
  }
}

}  // namespace

std::vector<fs::path> find_models(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code unreadable;
  constexpr auto options = fs::directory_options::follow_directory_symlink |
                           fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, options, unreadable), end; entry != end;
       ++entry) {
    if (entry->path().filename() == "model.onnx") found.push_back(entry->path().parent_path());
    // Deep enough for any collection, and an end to links that go in a circle.
    if (entry.depth() == 8) entry.disable_recursion_pending();
  }
  if (found.empty()) {
    throw Error(
        OD_NOT_FOUND,
        fmt::format(
            "there is no model.onnx under {}; pass a folder in the layout of ONNX's test data",
            folder.string()));
  }
  std::ranges::sort(found);
  return found;
}

void add_model_cases(const Subject& subject, const fs::path& folder, Cases& cases) {
  for (const fs::path& model : find_models(folder)) {
    fs::path name = model.lexically_relative(folder);
    if (name == ".") name = fs::canonical(model).filename();
    cases.push_back({"models/" + name.generic_string(), "models",
                     [&subject, model](CaseRun& run) { run_model(subject, model, run); }});
  }
}

}  // namespace opdock::conform
