// opdock-hipify: translates CUDA sources to HIP, or to the C++ that the gpusim backend compiles.
#include <CLI/CLI.hpp>
#include <iostream>

#include "job.hpp"
#include "numbers.hpp"
#include "system/unicode.hpp"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

namespace opdock::hipify {
namespace {

Version read_hip_version(const std::string& text) {
  const std::optional<Version> version = Version::parse(text);
  if (version && *version >= oldest_hip) return *version;
  throw CLI::ValidationError("--hip-version", "wanted MAJOR.MINOR, " + oldest_hip.text() +
                                                  " or later, and found '" + text + "'");
}

void define(Macros& macros, const std::string& definition) {
  const size_t equals = definition.find('=');
  Macro& macro = macros[definition.substr(0, equals)] = {};
  if (equals == definition.npos) return;
  const std::optional<Integer> number =
      read_integer({.kind = Token::Kind::number, .text = definition.substr(equals + 1)});
  const bool fits = number && number->value <= INT64_MAX;
  macro.value = fits ? std::optional<int64_t>(number->value) : std::nullopt;
}

void refuse_to_overwrite(const std::vector<Path>& sources, const char* option, const Path& output) {
  for (const Path& source : sources) {
    if (std::error_code ignored; !std::filesystem::equivalent(source, output, ignored)) continue;
    throw CLI::ValidationError(option, output.string() + " is a source; write somewhere else");
  }
}

int run(int argc, char** argv) {
  Job job;
  std::vector<std::string> sources;
  std::vector<std::string> defined;
  std::vector<std::string> undefined;
  std::string out;
  std::string target = "hip";
  std::string hip_version;
  std::string compat_folder;
  CLI::App app("Translates CUDA sources to HIP, and keeps their line numbers.", "opdock-hipify");
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", "opdock-hipify " OPDOCK_VERSION);
  app.add_option("sources", sources, "CUDA sources and headers")->type_name("FILE");
  app.add_option("-o,--out", out, "A file, or a folder for several; standard output without it")
      ->type_name("OUT");
  app.add_option("--target", target, "hip, or sim for the gpusim backend")
      ->check(CLI::IsMember({"hip", "sim"}));
  app.add_option("--hip-version", hip_version, "Refuse what this HIP cannot compile")
      ->type_name("X.Y");
  app.add_option("-D", defined, "Report nothing in code that this macro leaves out")
      ->type_name("NAME[=N]")
      ->allow_extra_args(false);
  app.add_option("-U", undefined, "The same for a macro that will be undefined")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.add_flag("--banner", job.adds_banner, "Start with two lines that point to the source");
  app.add_flag("--strict", job.fails_on_warnings, "Turn warnings into errors");
  app.add_flag("-q,--quiet", job.hides_notes, "Print no notes");
  app.add_option("--write-compat", compat_folder,
                 "Write the compatibility header, for hipcc -I DIR -include hip_compat.hpp")
      ->type_name("DIR");
  try {
    app.parse(argc, argv);
    if (sources.empty() && compat_folder.empty()) throw CLI::RequiredError("A source");
    job.sources.resize(sources.size());
    std::ranges::transform(sources, job.sources.begin(), core::from_utf8);
    job.is_for_sim = target == "sim";
    if (app.count("--hip-version") > 0) job.hip.version = read_hip_version(hip_version);
    for (const std::string& definition : defined) define(job.hip.macros, definition);
    for (const std::string& name : undefined) job.hip.macros[name] = undefined_macro;
    if (!out.empty() && !sources.empty())
      job.outputs = place_outputs(job.sources, core::from_utf8(out));
    if (!compat_folder.empty()) job.headers = compat_headers(core::from_utf8(compat_folder));
    for (const Path& output : job.outputs) refuse_to_overwrite(job.sources, "--out", output);
    for (const Output& header : job.headers)
      refuse_to_overwrite(job.sources, "--write-compat", header.path);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  return job.run() ? 0 : 1;
}

}  // namespace
}  // namespace opdock::hipify

int main(int argc, char** argv) {
#ifdef _WIN32
  _setmode(_fileno(stdout), _O_BINARY);
#endif
  try {
    return opdock::hipify::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "opdock-hipify: " << error.what() << '\n';
    return 1;
  }
}
