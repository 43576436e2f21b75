#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "catalog.hpp"
#include "json_schema_text.hpp"

namespace opdock::codegen {

void validate_against_json_schema(const std::string& text, const std::string& source) {
  using valijson::adapters::NlohmannJsonAdapter;
  const auto rules = nlohmann::json::parse(json_schema_text);
  valijson::Schema published;
  valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(rules), published);

  const auto document = nlohmann::json::parse(text);
  valijson::ValidationResults results;
  if (valijson::Validator().validate(published, NlohmannJsonAdapter(document), &results)) return;
  valijson::ValidationResults::Error error;
  results.popError(error);
  throw Error(OD_INVALID_FILE, fmt::format("{}: {}: {} (by operators.schema.json)", source,
                                           fmt::join(error.context, ""), error.description));
}

}  // namespace opdock::codegen
