#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

#include "device/grid.hpp"
#include "host/call_log.hpp"
#include "host/machine.hpp"

namespace gpusim {
namespace {

struct alignas(max_argument_alignment) ArgumentWords {
  std::array<const void*, max_argument_alignment / sizeof(void*)> words;
};

void check_extent(const char* what, dim3 extent, const std::array<unsigned, 3>& limits) {
  if (extent.x - 1 < limits[0] && extent.y - 1 < limits[1] && extent.z - 1 < limits[2]) return;
  throw Fault{cudaErrorInvalidConfiguration,
              fmt::format("a {} of ({}, {}, {}) is not between (1, 1, 1) and ({}, {}, {})", what,
                          extent.x, extent.y, extent.z, limits[0], limits[1], limits[2])};
}

void check_limits(const Configuration& configuration) {
  check_extent("grid", configuration.grid, max_grid);
  check_extent("block", configuration.block, max_block);
  const unsigned threads = configuration.block.x * configuration.block.y * configuration.block.z;
  if (threads > max_block_threads) {
    throw Fault{cudaErrorInvalidConfiguration,
                fmt::format("a block of {} threads; the limit is {}", threads, max_block_threads)};
  }
  if (configuration.shared_bytes > max_shared_bytes) {
    throw Fault{cudaErrorInvalidValue, fmt::format("{} bytes of shared memory; the limit is {}",
                                                   configuration.shared_bytes, max_shared_bytes)};
  }
}

/// Checks whatever an argument seems to point into. cudaFree checks the other allocations.
void check_margins(const std::vector<ArgumentWords>& arguments) {
  for (const ArgumentWords& part : arguments) {
    for (const void* word : part.words) {
      if (const Allocation* allocation = machine().find(word)) allocation->check_margins();
    }
  }
}

/// Launches come through a macro that has put the name in parentheses.
std::string_view without_parentheses(std::string_view name) {
  return name.substr(1, name.size() - 2);
}

Fault in_kernel_named(std::string_view name, const Fault& fault) {
  return {fault.code, fmt::format("{}: {}", without_parentheses(name), fault.message)};
}

void run(Grid grid, const std::vector<ArgumentWords>& arguments) {
  grid.arguments = arguments.data();
  std::optional<Fault> first;
  // The margins are mended after a fault too, or they would blame a later kernel.
  for (bool has_run = false;; has_run = true) {
    try {
      if (!has_run) run_grid(grid);
      check_margins(arguments);
      break;
    } catch (const Fault& fault) {
      if (!first) first = fault;
    }
  }
  if (first) throw Fault(*first);
}

/// Counting the launches of a real model would otherwise take minutes of simulation.
bool skips_kernels() {
  const char* variable = std::getenv("OPDOCK_GPUSIM_KERNELS");
  const std::string_view setting = variable != nullptr && *variable != 0 ? variable : "run";
  if (setting == "run" || setting == "skip") return setting == "skip";
  throw Fault{cudaErrorInvalidValue,
              fmt::format("OPDOCK_GPUSIM_KERNELS is '{}'; use run or skip", setting)};
}

}  // namespace

void launch(const char* name, const Configuration& configuration, void (*body)(const void*),
            const void* arguments, size_t bytes) {
  api_call([&](Machine& state) {
    try {
      check_limits(configuration);
      Stream& stream = state.current_device_stream(configuration.stream);
      std::vector<ArgumentWords> copy((bytes + sizeof(ArgumentWords) - 1) / sizeof(ArgumentWords));
      std::memcpy(copy.data(), arguments, bytes);
      const Grid grid{configuration, warp_width(stream.device), state.order(), body};
      log_work(stream, "launch", without_parentheses(name));
      // Empty work still has to be waited for, so the log has the same waits.
      if (skips_kernels()) return stream.submit([] {});
      stream.submit([name, grid, words = std::move(copy)] {
        try {
          run(grid, words);
        } catch (const Fault& fault) {
          throw in_kernel_named(name, fault);
        }
      });
    } catch (const Fault& fault) {
      throw in_kernel_named(name, fault);
    }
  });
}

}  // namespace gpusim
