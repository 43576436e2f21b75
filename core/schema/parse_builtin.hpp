// The quick way to read the entries that opdock-gen has checked, since every process reads them.
#pragma once

#include "schema/schema.hpp"

namespace opdock::schema {

/// `json` is an Operator::json. The fields that only tests use are left empty.
Operator parse_builtin_entry(std::string_view json);

}  // namespace opdock::schema
