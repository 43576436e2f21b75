// A schema file is refused, or each entry reads the same from the text that a plugin would carry.
#include "fuzzer.hpp"
#include "schema/schema.hpp"

using namespace opdock;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<schema::Operator> entries;
  fuzz::succeeds([&] { entries = schema::parse_file(fuzz::as_text(data, size), "fuzzed"); });
  for (const schema::Operator& entry : entries) {
    const schema::Operator again = schema::parse_entry(entry.json, "carried");
    fuzz::insist(again.name == entry.name && again.dtypes == entry.dtypes &&
                     again.argument_names() == entry.argument_names() &&
                     again.version() == entry.version(),
                 "an entry changed on its way through a plugin");
  }
  return 0;
}
