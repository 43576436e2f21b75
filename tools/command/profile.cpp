#include "command/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

namespace opdock::tools {
namespace {

/// A tensor of a signature.
struct Traced {
  double element_bytes = 1;
  std::vector<double> shape;

  /// Of the axes from `first` on.
  double count(size_t first = 0) const {
    double product = 1;
    for (size_t axis = first; axis < shape.size(); ++axis) product *= shape[axis];
    return product;
  }
  double last(size_t back = 1) const { return back <= shape.size() ? shape.end()[-back] : 1; }
  double bytes() const { return element_bytes * count(); }
};

using TracedList = std::vector<Traced>;

/// Reads "f32[2, 3], bool[?]". An extent that depends on the data counts as 0.
TracedList traced_tensors(std::string_view text) {
  const auto number_in = [](std::string_view part) {
    part.remove_prefix(std::min(part.find_first_of("-0123456789"), part.size()));
    int64_t number = 0;
    std::from_chars(part.data(), part.data() + part.size(), number);
    return static_cast<double>(std::max<int64_t>(number, 0));
  };
  TracedList tensors;
  for (size_t close = 0; (close = text.find(']')) != text.npos; text.remove_prefix(close + 1)) {
    size_t start = text.find('[');
    Traced& tensor =
        tensors.emplace_back(Traced{std::max(number_in(text.substr(0, start)) / 8, 1.0)});
    for (size_t end = 0; ++start < close; start = end) {
      end = text.find_first_of(",]", start);
      tensor.shape.push_back(number_in(text.substr(start, end - start)));
    }
  }
  return tensors;
}

double multiply_adds(const std::string& name, const TracedList& inputs, const Traced& out) {
  if (inputs.size() < 2) return 0;
  if (name.ends_with("matmul") || name == "gemm") return out.count() * inputs[0].last();
  if (name == "block_matmul_int8") return out.count() * inputs[0].last() * inputs[0].last(2);
  if (name.ends_with("conv") || name == "fused_conv_affine")
    return out.count() * inputs[1].count(1);
  if (name == "conv_transpose") return inputs[0].count() * inputs[1].count(1);
  if (name == "conv_weight_gradient") return inputs[1].count() * out.count(1);
  if (name == "attention" || name == "fused_attention")
    return (inputs[0].count() + out.count()) * inputs[1].last(2);
  return 0;
}

void add_work(const std::string& signature, ProfileLine& line) {
  const size_t arrow = std::min(signature.find('>'), signature.size());
  const TracedList inputs = traced_tensors(signature.substr(0, arrow));
  const TracedList outputs = traced_tensors(signature.substr(arrow));
  for (const Traced& output : outputs) line.bytes += output.bytes();
  // These read only as much of their table as they write.
  const bool picks = !outputs.empty() && (line.name == "take" || line.name == "gather");
  for (size_t i = 0; i < inputs.size(); ++i)
    line.bytes += (picks && i == 0 ? outputs[0] : inputs[i]).bytes();
  if (!outputs.empty()) line.operations += 2 * multiply_adds(line.name, inputs, outputs[0]);
}

double giga_per_second(double amount, double ms) { return ms > 0 ? amount / ms / 1e6 : 0; }

}  // namespace

bool times_work(const Json& event) {
  return event["cat"] == "device" || ((event["cat"] == "kernel" || event["cat"] == "transfer") &&
                                      !event["args"].contains("timed_by"));
}

Profile profile_of(const std::string& trace, int runs) {
  const Json document = Json::parse(trace);
  std::map<std::pair<std::string, std::string>, ProfileLine> lines;
  for (const Json& event : document["traceEvents"]) {
    if (!times_work(event)) continue;
    const std::string name = event["name"];
    const std::string device = event["args"]["device"];
    ProfileLine& line = lines.try_emplace({name, device}, ProfileLine{name, device}).first->second;
    line.calls += 1;
    line.ms += event["dur"].get<double>() / 1000;
    add_work(event["args"]["signature"], line);
  }
  Profile profile;
  profile.reserve(lines.size());
  for (auto& [key, line] : lines) {
    for (double* total : {&line.calls, &line.ms, &line.operations, &line.bytes}) *total /= runs;
    profile.push_back(line);
  }
  std::ranges::stable_sort(profile, std::greater(), &ProfileLine::ms);
  return profile;
}

Json profile_json(const Profile& profile) {
  Json list = Json::array();
  for (const ProfileLine& line : profile) {
    list.push_back({{"operator", line.name},
                    {"device", line.device},
                    {"calls", line.calls},
                    {"ms", line.ms},
                    {"flop", line.operations},
                    {"bytes", line.bytes}});
  }
  return list;
}

Table profile_table(const Profile& profile) {
  double total_ms = 0;
  for (const ProfileLine& line : profile) total_ms += line.ms;
  Table table{{"operator", "device", "calls", "ms", "share", "GFLOP/s", "GB/s"}};
  table.reserve(1 + profile.size());
  for (const ProfileLine& line : profile) {
    table.push_back(
        {line.name, line.device, fmt::format("{:g}", line.calls), fmt::format("{:.3f}", line.ms),
         fmt::format("{:.1f}%", total_ms > 0 ? 100 * line.ms / total_ms : 0),
         line.operations > 0 ? fmt::format("{:.1f}", giga_per_second(line.operations, line.ms))
                             : "-",
         fmt::format("{:.1f}", giga_per_second(line.bytes, line.ms))});
  }
  return table;
}

}  // namespace opdock::tools
