// What passes between the coordinator and a worker: one JSON object on each line.
//
//   to the worker                          from it
//   {"setup": Setup}                       {}, or for a choice {"device": name}
//   {"list": [pattern]}                    {"identity": Identity, "cases": [Names]}
//   {"case": id, "trial"?, "draws"?}       any number of progress lines, and then
//                                          {"result": Result, "element": number}
//
// Names are [id, suite, op, dtype]. A progress line is a trial's number, or for a replayed trial
// {"draws": [...], "call": [...]}. Any answer may be {"error": text} instead.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conform/result.hpp"

namespace opdock::conform {

using Json = nlohmann::ordered_json;

struct Setup {
  /// If this is not empty, the worker chooses a device by it. Else `subject` names the file.
  std::string choice;
  Identity subject;
  uint32_t device_index = 0;
  /// Plugins whose operators it has kernels for.
  std::vector<std::string> companions;
  uint32_t jobs = 1;
  std::string onnx;
  bool is_full = false;
  uint64_t seed = 0;
};

void to_json(Json& json, const Draw& draw);
void from_json(const Json& json, Draw& draw);
void to_json(Json& json, const Identity& identity);
void from_json(const Json& json, Identity& identity);
void to_json(Json& json, const Setup& setup);
void from_json(const Json& json, Setup& setup);
/// Leaves out what is empty. This is also a case's form in the JSON report.
void to_json(Json& json, const Result& result);
void from_json(const Json& json, Result& result);

}  // namespace opdock::conform
