#include "base/words.hpp"

#include <algorithm>

#include "system/environment.hpp"

namespace opdock::core {

std::string plain_name(std::string_view name) {
  constexpr std::string_view spaces = " \t\r\n";
  name.remove_prefix(std::min(name.find_first_not_of(spaces), name.size()));
  std::string plain(name.substr(0, name.find_last_not_of(spaces) + 1));
  for (char& letter : plain) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return plain;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

bool is_switched_off(const char* variable) { return plain_name(environment(variable)) == "off"; }

}  // namespace opdock::core
