// usage: inject-faults heap|call|lost STEP SCENARIO DEVICE NEIGHBOUR MODEL
//
// Plays a scenario again and again, each time in a new process and with a later allocation or call
// of the plugin failing. The scenario must fail with that cause or give the right result, then give
// the right result without the fault, and leave no more behind than if nothing had failed.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <opdock/runtime.hpp>
#include <optional>
#include <thread>

#include "scenarios.hpp"
#include "wrapper.hpp"

namespace {

Faults heap;
Faults* plugin = &heap;
/// A mock is not written to survive a failed allocation of its own.
bool spares_plugin = false;
std::atomic<int64_t> heap_blocks = 0;

struct Outcome {
  bool was_injected;
  double result;
  int64_t heap_blocks;
  int64_t held;
};

struct Trial {
  std::string kind;
  std::string scenario;
  Stage stage;
};

[[noreturn]] void give_up(const std::string& problem) {
  std::fprintf(stderr, "%s\n", problem.c_str());
  _exit(1);
}

/// Whether it succeeded. An error must be that of the fault.
template <class Body>
bool survives(const Body& body) {
  try {
    body();
    return true;
  } catch (const std::bad_alloc&) {
    if (heap.failures == 0) throw;
  } catch (const opdock::Error& error) {
    const bool is_due = heap.failures != 0
                            ? error.code() == OD_OUT_OF_MEMORY
                            : std::string(error.what()).find("injected") != std::string::npos;
    if (!is_due) give_up(std::string("the error hides its cause: ") + error.what());
  }
  return false;
}

Outcome play_with_fault(const Trial& trial, int64_t position, const Outcome& sound) {
  const Stage& stage = trial.stage;
  if (trial.scenario != "start") {
    const std::string name = stage.device.substr(0, stage.device.find(':'));
    plugin = static_cast<Faults*>(
        const_cast<void*>(opdock::load_plugin(name).table->extension("faults")));
    spares_plugin = name != "faulty_cpu";
    opdock::Device(stage.device).host();
  }
  Faults& faults = trial.kind == "heap" ? heap : *plugin;
  faults.loses_device = trial.kind == "lost";
  double result = sound.result;
  faults.calls_left = position;
  survives([&] { result = play(trial.scenario, stage); });
  faults.calls_left = -1;
  if (position >= 0 && result != sound.result) give_up("a wrong result, and no error");

  const bool was_injected = faults.failures != 0;
  if (was_injected && faults.loses_device) {
    if (survives([&] { play(trial.scenario, stage); })) give_up("a lost device gave a result");
    play(trial.scenario, {"reference", "reference", stage.model});
    faults.loses_device = false;
  }
  // A wait in a destructor keeps its fault for the next one, on each stream.
  for (const std::string& name : {stage.device, stage.neighbour}) {
    for (int tries = 0; !survives([&] { opdock::Device(name).synchronize(); });) {
      if (++tries == 3) give_up("the fault does not go away");
    }
  }
  opdock::stop_trace();
  return {was_injected, play(trial.scenario, stage)};
}

/// Empty if it has crashed or given up.
std::optional<Outcome> in_new_process(const Trial& trial, int64_t position, const Outcome& sound) {
  static auto* const shared = static_cast<Outcome*>(
      mmap(nullptr, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    // A thread takes its caches along when it ends.
    std::thread([&] { *shared = play_with_fault(trial, position, sound); }).join();
    for (const std::string& name : {trial.stage.device, trial.stage.neighbour, {"reference"}})
      opdock::Device(name).release_cache();
    shared->heap_blocks = heap_blocks;
    shared->held = plugin->held;
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) == child && status == 0) return *shared;
  if (WIFSIGNALED(status)) std::fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
  return std::nullopt;
}

/// Empty if all is well.
std::string verdict(const std::optional<Outcome>& outcome, const Outcome& sound) {
  if (!outcome) return "it ended as above";
  if (outcome->result != sound.result) return "the next result is wrong";
  if (outcome->heap_blocks <= sound.heap_blocks && outcome->held <= sound.held) return "";
  return "it leaks " + std::to_string(outcome->heap_blocks - sound.heap_blocks) +
         " blocks of the heap, and " + std::to_string(outcome->held - sound.held) +
         " of the plugin's";
}

}  // namespace

void* operator new(size_t bytes) {
  const bool may_fail = heap.calls_left >= 0 && !(spares_plugin && plugin->depth != 0);
  if (may_fail && heap.calls_left-- == 0) {
    ++heap.failures;
    throw std::bad_alloc();
  }
  void* memory = std::malloc(bytes + 1);
  if (memory == nullptr) throw std::bad_alloc();
  ++heap_blocks;
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept {
  heap_blocks -= memory != nullptr;
  std::free(memory);
}
void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }

int main(int argc, char** argv) try {
  if (argc != 7) give_up("wanted six arguments");
  const Trial trial{argv[1], argv[3], {argv[4], argv[5], argv[6]}};
  opdock::set_threads(1);
  opdock::set_fallback(opdock::Fallback::allow);
  // Once for all the children. A device with streams would not survive the fork.
  if (trial.scenario != "start") {
    opdock::operators();
    opdock::load_plugin(trial.stage.device == "faulty_cpu" ? "faulty_cpu" : "reference");
  }
  const std::optional<Outcome> sound = in_new_process(trial, -1, {});
  if (!sound) give_up("it fails without any fault");
  int64_t count = 0;
  int findings = 0;
  for (int64_t position = 0; findings < 300; position += std::stoi(argv[2]), ++count) {
    const std::optional<Outcome> outcome = in_new_process(trial, position, *sound);
    if (const std::string finding = verdict(outcome, *sound); !finding.empty()) {
      std::fprintf(stderr, "fault %s: %s\n", std::to_string(position).c_str(), finding.c_str());
      ++findings;
    }
    if (outcome && !outcome->was_injected) break;
  }
  std::puts(std::to_string(count).c_str());
  return findings != 0;
} catch (const std::exception& error) {
  give_up(error.what());
}
