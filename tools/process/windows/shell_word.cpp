#include "process/shell_word.hpp"

namespace opdock::tools {

std::string shell_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\"&'()*,;<>?[^|") == std::string::npos) return word;
  // Backslashes are themselves, unless a quote follows them.
  std::string quoted = "\"";
  size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') quoted.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    quoted += letter;
  }
  return quoted.append(backslashes, '\\') + "\"";
}

}  // namespace opdock::tools
