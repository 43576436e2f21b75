#include "process/program.hpp"

#include <boost/dll/runtime_symbol_info.hpp>

namespace opdock::tools {

std::filesystem::path program_file() { return boost::dll::program_location(); }

}  // namespace opdock::tools
