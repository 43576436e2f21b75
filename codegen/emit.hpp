// The generators. docs/codegen.md lists what each writes, and for whom.
#pragma once

#include "catalog.hpp"
#include "output.hpp"

namespace opdock::codegen {

void emit_c_api(const Catalog& catalog, Files& files);
void emit_cpp_api(const Catalog& catalog, Files& files);
void emit_argument_views(const Catalog& catalog, Files& files);
void emit_definitions(const Catalog& catalog, Files& files);
void emit_reference(const Catalog& catalog, Files& files);
void emit_kernel_table(const Catalog& catalog, const std::filesystem::path& manifest, Files& files);

}  // namespace opdock::codegen
