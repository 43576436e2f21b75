#include "reading/external_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "error_context.hpp"

namespace opdock::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t number_in(const ExternalPlace& place, const std::string& key, uint64_t otherwise) {
  const auto entry = place.find(key);
  if (entry == place.end()) return otherwise;
  const std::string& text = entry->second;
  uint64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc() || end != text.data() + text.size()) {
    throw Error(OD_INVALID_FILE, fmt::format("the {} '{}' is not a count of bytes", key, text));
  }
  return number;
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

std::string context_of(const std::string& location) {
  return fmt::format("external data '{}'", location);
}

}  // namespace

fs::path ExternalData::resolve(const std::string& location) const {
  if (model_.empty() && folder_.empty()) {
    throw Error(OD_INVALID_ARGUMENT,
                "a model from bytes has no folder; give a data folder, or supply this weight by "
                "its name");
  }
  const fs::path relative = path_from_utf8(location).lexically_normal();
  if (!relative.has_root_path() && *relative.begin() != "..") {
    try {
      const fs::path folder =
          fs::canonical(folder_.empty() ? fs::absolute(model_).parent_path() : folder_);
      fs::path file = fs::weakly_canonical(folder / relative);
      // A model hub's cache links both the model and its data into one folder of blobs.
      if (is_within(file, folder) ||
          (folder_.empty() && file.parent_path() == fs::canonical(model_).parent_path())) {
        return file;
      }
    } catch (const fs::filesystem_error& error) {
      throw Error(OD_INVALID_FILE, "cannot be read: " + error.code().message());
    }
  }
  throw Error(OD_INVALID_FILE, fmt::format("is outside the {} folder; data must be kept within it",
                                           folder_.empty() ? "model's" : "data"));
}

ExternalData::Piece ExternalData::find(const ExternalPlace& place, uint64_t default_length) {
  const auto entry = place.find("location");
  if (entry == place.end() || entry->second.empty()) {
    throw Error(OD_INVALID_FILE, "its external data has no location");
  }
  const std::string& location = entry->second;
  return in_context(context_of(location), [&] {
    const fs::path path = resolve(location);
    if (!files_.contains(path))
      stored_bytes_ +=
          files_.emplace(path, Entry{location, InputFile(path)}).first->second.file.size();
    InputFile& file = files_.at(path).file;
    const uint64_t offset = number_in(place, "offset", 0);
    const uint64_t length = number_in(place, "length", default_length);
    if (offset > file.size() || length > file.size() - offset) {
      throw Error(OD_INVALID_FILE,
                  fmt::format("has {} bytes, too few for {} at offset {}; fetch it again",
                              file.size(), length, offset));
    }
    return Piece{location, &file, offset, length};
  });
}

void ExternalData::read(const Piece& piece, uint64_t offset, std::span<std::byte> target) {
  in_context(context_of(piece.location), [&] { piece.file->read(piece.offset + offset, target); });
  // A model may have a file for each tensor, which is more than a process can keep open.
  piece.file->close();
}

void ExternalData::check_unchanged() const {
  for (const auto& named : files_)
    in_context(context_of(named.second.location), [&] { named.second.file.check_unchanged(); });
}

}  // namespace opdock::onnx
