// The shape of a kernel that puts launches of its own around a library's kernel.
#pragma once

#include <memory>
#include <opdock/sdk/kernel.hpp>

namespace opdock::gpu {

/// It offers the call to `library`, which fills in `answer`, and may then add to that.
using PrepareAround = std::unique_ptr<sdk::Prepared> (*)(const od_kernel& library,
                                                         const od_invocation& signature,
                                                         od_preparation& answer);

/// For a class whose constructor does the preparing. `settings` are its further arguments.
template <class Prepared, auto... settings>
std::unique_ptr<sdk::Prepared> construct(const od_kernel& library, const od_invocation& signature,
                                         od_preparation& answer) {
  return std::make_unique<Prepared>(library, signature, answer, settings...);
}

/// It has the dtypes and flags of `library`, which must outlive it.
template <PrepareAround prepare>
od_kernel kernel_around(const od_kernel& library, const char* operator_name) {
  od_kernel kernel = library;
  kernel.operator_name = operator_name;
  kernel.data = &library;
  kernel.prepare = [](const od_invocation* signature, od_preparation* answer) {
    return sdk::guard([&] {
      answer->state =
          prepare(*static_cast<const od_kernel*>(answer->state), *signature, *answer).release();
    });
  };
  kernel.run = sdk::adapters::run_prepared;
  kernel.release = sdk::adapters::release;
  kernel.pack = sdk::adapters::pack;
  kernel.unpack = sdk::adapters::unpack;
  return kernel;
}

}  // namespace opdock::gpu
