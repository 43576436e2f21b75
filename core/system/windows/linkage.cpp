#include "system/linkage.hpp"

#include <windows.h>

#include <cstddef>

#include "system/binary_file.hpp"

namespace opdock::core {
namespace {

/// A DLL's tables point at each other by where they will lie once it is loaded.
class Image {
 public:
  explicit Image(const std::string& path) : file_(path) {
    const auto stub = file_.read<IMAGE_DOS_HEADER>(0);
    const auto start = static_cast<uint64_t>(stub.e_lfanew);
    if (stub.e_magic == IMAGE_DOS_SIGNATURE) headers_ = file_.read<IMAGE_NT_HEADERS>(start);
    if (headers_.Signature != IMAGE_NT_SIGNATURE ||
        headers_.OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC)
      throw Error(OD_INVALID_FILE, "the file is no shared library for this machine");
    uint64_t place = start + offsetof(IMAGE_NT_HEADERS, OptionalHeader) +
                     headers_.FileHeader.SizeOfOptionalHeader;
    sections_.resize(headers_.FileHeader.NumberOfSections);
    for (IMAGE_SECTION_HEADER& section : sections_) {
      section = file_.read<IMAGE_SECTION_HEADER>(place);
      place += sizeof(section);
    }
  }

  /// 0 if it has none.
  uint64_t table(size_t kind) const {
    return headers_.OptionalHeader.DataDirectory[kind].VirtualAddress;
  }
  template <class T>
  T read(uint64_t address) {
    return file_.read<T>(offset_of(address));
  }
  std::string read_text(uint64_t address) { return file_.read_text(offset_of(address)); }

 private:
  uint64_t offset_of(uint64_t address) const {
    for (const IMAGE_SECTION_HEADER& section : sections_) {
      const uint64_t within = address - section.VirtualAddress;
      if (within < section.SizeOfRawData) return section.PointerToRawData + within;
    }
    throw Error(OD_INVALID_FILE, "the file's tables point outside it");
  }

  BinaryFile file_;
  IMAGE_NT_HEADERS headers_{};
  std::vector<IMAGE_SECTION_HEADER> sections_;
};

}  // namespace

Linkage read_linkage(const std::string& path) {
  Image image(path);
  Linkage linkage;
  if (const uint64_t address = image.table(IMAGE_DIRECTORY_ENTRY_EXPORT)) {
    const auto exports = image.read<IMAGE_EXPORT_DIRECTORY>(address);
    for (uint64_t i = 0; i < exports.NumberOfNames; ++i) {
      const auto name = image.read<DWORD>(exports.AddressOfNames + i * sizeof(DWORD));
      linkage.exports.push_back(image.read_text(name));
    }
  }
  for (uint64_t address = image.table(IMAGE_DIRECTORY_ENTRY_IMPORT); address != 0;
       address += sizeof(IMAGE_IMPORT_DESCRIPTOR)) {
    const auto library = image.read<IMAGE_IMPORT_DESCRIPTOR>(address);
    if (library.Name == 0) break;
    linkage.libraries.push_back(image.read_text(library.Name));
  }
  return linkage;
}

}  // namespace opdock::core
