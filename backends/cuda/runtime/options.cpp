#include "runtime/options.hpp"

#include <string_view>

#include "runtime/cards.hpp"

namespace opdock::gpu {
namespace {

constexpr od_device_option tf32_option{
    sizeof(od_device_option), "tf32",
    "on lets products and convolutions of f32 round their factors to TF32; off by default"};
constexpr od_device_option autotune_option{
    sizeof(od_device_option), "autotune",
    "on, the default, times cuDNN's engines for each convolution; off takes its first choice"};

/// TF32 has 11 significant bits, but cuDNN does not promise to round rather than truncate.
constexpr uint32_t tf32_product_bits = 10;

}  // namespace

std::span<const od_device_option* const> library_options() {
  static constexpr const od_device_option* options[] = {&tf32_option, &autotune_option};
  return options;
}

od_status* set_option(od_device_handle device, const char* name, const char* value) {
  return sdk::guard([&] {
    const std::string_view text = value;
    if (text != "on" && text != "off") throw Error(OD_INVALID_ARGUMENT, "write on or off");
    Card& card = card_of(device);
    (std::string_view(name) == tf32_option.name ? card.allows_tf32 : card.autotunes) = text == "on";
    card.info.product_bits = card.allows_tf32 ? tf32_product_bits : 0;
  });
}

}  // namespace opdock::gpu
