#include "system/linkage.hpp"

#include <link.h>

#include <cstring>

#include "system/binary_file.hpp"

namespace opdock::core {

Linkage read_linkage(const std::string& path) {
  BinaryFile file(path);
  const auto header = file.read<ElfW(Ehdr)>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ehsize != sizeof(header))
    throw Error(OD_INVALID_FILE, "the file is no shared library for this machine");
  if (header.e_shnum == 0)
    throw Error(OD_UNSUPPORTED, "the library has been stripped of its table of sections");
  const auto section_at = [&](uint64_t index) {
    return file.read<ElfW(Shdr)>(header.e_shoff + index * header.e_shentsize);
  };

  Linkage linkage;
  for (uint64_t i = 0; i < header.e_shnum; ++i) {
    const ElfW(Shdr) section = section_at(i);
    const auto text_at = [&](uint64_t offset) {
      return file.read_text(section_at(section.sh_link).sh_offset + offset);
    };
    if (section.sh_type == SHT_DYNSYM) {
      for (uint64_t place = 0; place < section.sh_size; place += sizeof(ElfW(Sym))) {
        const auto symbol = file.read<ElfW(Sym)>(section.sh_offset + place);
        // An absolute symbol only names a version.
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
            ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
          linkage.exports.push_back(text_at(symbol.st_name));
      }
    } else if (section.sh_type == SHT_DYNAMIC) {
      for (uint64_t place = 0; place < section.sh_size; place += sizeof(ElfW(Dyn))) {
        const auto entry = file.read<ElfW(Dyn)>(section.sh_offset + place);
        if (entry.d_tag == DT_NEEDED) linkage.libraries.push_back(text_at(entry.d_un.d_val));
      }
    }
  }
  return linkage;
}

}  // namespace opdock::core
