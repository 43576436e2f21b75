#include "files/npz.hpp"

#include <fmt/core.h>

#include <map>

#include "files/file.hpp"

#ifdef OPDOCK_HAS_MINIZIP
#include <minizip/unzip.h>
#endif

namespace opdock::tools {

#ifdef OPDOCK_HAS_MINIZIP

class NpzFile::Archive {
 public:
  explicit Archive(const std::string& path) : zip_(unzOpen64(path.c_str())) {
    std::error_code problem;
    if (const uint64_t bytes = std::filesystem::file_size(Path(path), problem); !problem)
      check_size(bytes);
    if (!zip_) {
      throw Error(OD_INVALID_FILE,
                  "it is no zip archive, or is truncated or empty; write it with numpy.savez");
    }
    for (int status = unzGoToFirstFile(zip_.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip_.get())) {
      expect(status == UNZ_OK);
      add_current();
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    names.reserve(members_.size());
    for (const auto& entry : members_) names.push_back(entry.first);
    return names;
  }

  std::string unpack(const std::string& name) {
    const Member& member = members_.at(name);
    check_size(member.bytes, unpacked_bytes_);
    unpacked_bytes_ += member.bytes;
    expect(unzGoToFilePos64(zip_.get(), &member.position) == UNZ_OK &&
           unzOpenCurrentFile(zip_.get()) == UNZ_OK);
    // It grows with what arrives, so that a false size reserves nothing.
    constexpr uint64_t piece_bytes = uint64_t{1} << 20;
    std::string content;
    while (content.size() < member.bytes) {
      const size_t start = content.size();
      const auto wanted = static_cast<unsigned>(std::min(piece_bytes, member.bytes - start));
      content.resize(start + wanted);
      expect(unzReadCurrentFile(zip_.get(), &content[start], wanted) == static_cast<int>(wanted));
    }
    // This compares the checksum.
    expect(unzCloseCurrentFile(zip_.get()) == UNZ_OK);
    return content;
  }

 private:
  static constexpr size_t most_members = 10'000;
  static constexpr size_t longest_name = 1024;
  /// Of the file, and of all arrays that are read, since a few megabytes of zeros unpack to
  /// gigabytes. Above it NumPy writes zip64 sizes, which minizip 1.1 takes for 2^32 - 1.
  static constexpr uint64_t most_bytes = (uint64_t{2} << 30) - 1;

  struct Member {
    unz64_file_pos position;
    uint64_t bytes;
  };
  struct Close {
    void operator()(void* zip) const { unzClose(zip); }
  };

  static void expect(bool holds) {
    if (!holds) throw Error(OD_INVALID_FILE, "it is damaged; write it again with numpy.savez");
  }

  static void check_size(uint64_t bytes, uint64_t earlier_bytes = 0) {
    if (bytes <= most_bytes - earlier_bytes) return;
    throw Error(OD_OVER_LIMIT,
                "it has 2 GiB or more, packed or unpacked, or has zip64 sizes; save large arrays "
                "as .npy");
  }

  void add_current() {
    unz_file_info64 info{};
    std::string name(longest_name, 0);
    Member member{};
    expect(unzGetCurrentFileInfo64(zip_.get(), &info, name.data(), longest_name, nullptr, 0,
                                   nullptr, 0) == UNZ_OK &&
           unzGetFilePos64(zip_.get(), &member.position) == UNZ_OK);
    if (members_.size() == most_members || info.size_filename > longest_name) {
      throw Error(OD_OVER_LIMIT,
                  fmt::format("it has over {} arrays, or a name of over {} bytes; save only the "
                              "model's inputs",
                              most_members, longest_name));
    }
    name.resize(info.size_filename);
    constexpr std::string_view suffix = ".npy";
    if (!name.ends_with(suffix)) {
      throw Error(OD_INVALID_FILE,
                  fmt::format("it holds '{}', which is no .npy file; write it with numpy.savez",
                              name.c_str()));
    }
    const bool is_encrypted = (info.flag & 1) != 0;
    if (is_encrypted || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
      throw Error(OD_UNSUPPORTED,
                  "it is encrypted, or compressed by another method than deflate; write it with "
                  "numpy.savez or numpy.savez_compressed");
    }
    name.resize(name.size() - suffix.size());
    member.bytes = info.uncompressed_size;
    if (!members_.emplace(name, member).second)
      throw Error(OD_INVALID_FILE, fmt::format("two arrays are named '{}'; keep one", name));
  }

  std::unique_ptr<void, Close> zip_;
  std::map<std::string, Member> members_;
  uint64_t unpacked_bytes_ = 0;
};

#else

class NpzFile::Archive {
 public:
  explicit Archive(const std::string&) {
    throw Error(OD_UNSUPPORTED,
                "this opdock was built without minizip, and reads no .npz; unzip it, and pass the "
                ".npy files");
  }
  std::vector<std::string> names() const { return {}; }
  std::string unpack(const std::string&) { return {}; }
};

#endif

NpzFile::NpzFile(const Path& path) : path_(path.string()) {
  check_readable(path);
  archive_ = naming(path_, [&] { return std::make_unique<Archive>(path_); });
}

NpzFile::~NpzFile() = default;

std::vector<std::string> NpzFile::names() const { return archive_->names(); }

Tensor NpzFile::read(const std::string& name, Device device) {
  return naming(fmt::format("{}: the array '{}'", path_, name), [&] {
    std::string content = archive_->unpack(name);
    return parse_npy(content, device);
  });
}

StringArray NpzFile::read_strings(const std::string& name) {
  return naming(fmt::format("{}: the array '{}'", path_, name),
                [&] { return parse_npy_strings(archive_->unpack(name)); });
}

}  // namespace opdock::tools
