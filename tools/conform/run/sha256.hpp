// The digest by which a report names the file that was tested.
#pragma once

#include <string>
#include <string_view>

namespace opdock::conform {

/// SHA-256 of FIPS 180-4, as 64 hexadecimal digits.
std::string sha256_of(std::string_view content);

}  // namespace opdock::conform
