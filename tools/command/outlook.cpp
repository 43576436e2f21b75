#include "command/outlook.hpp"

#include <fmt/format.h>

namespace opdock::tools {

std::string Outlook::text(Device device) const {
  std::string text = fmt::format("The model will run on {}", device.name());
  if (!on_host.empty()) text += fmt::format(", with the host for {}", fmt::join(on_host, ", "));
  if (!is_one_plan)
    text +=
        ", as far as can be seen: its operators are supported, but its later plans depend on the "
        "data";
  if (without_room != 0) {
    text += fmt::format(
        ".\nIt does not fit that device, so {} calls run on the host; `opdock run --fallback "
        "error` "
        "gives the bytes that it needs",
        without_room);
  }
  return text + ".\n";
}

bool lacks_room(const od_decision& decision) {
  return std::string_view(decision.reasons).starts_with("memory:");
}

Outlook outlook_of(const Model& model, const NamedValues& inputs) {
  Outlook outlook;
  model.walk_values(inputs, [&](const Model::Stage& stage) {
    outlook.is_one_plan = stage.is_whole;
    const Explanation routes = stage.plan.explain();
    for (size_t i = 0; i < routes.size(); ++i) {
      if (lacks_room(routes[i]))
        ++outlook.without_room;
      else if (routes[i].route == OD_ROUTE_HOST)
        outlook.on_host.insert(routes[i].operator_name);
    }
    return false;
  });
  return outlook;
}

}  // namespace opdock::tools
