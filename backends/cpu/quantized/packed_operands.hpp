// Several operands of one call, each of which is a matrix that is read in panels.
#pragma once

#include <array>
#include <vector>

#include "matrix/panels.hpp"

namespace opdock::cpu {

/// A constant is packed once, by the host. Any other operand, and a table that a lookup reads too,
/// is packed a panel at a time as it is used, so that it is held once.
///
/// Note [Short scales]
/// A quantizer divides a block's largest weight by a power of two, so the scales of a model that
/// was trained in bf16 have low halves of 0. Leaving those out saves a tenth of what a token reads.
/// The size of a packed copy is fixed before its values are seen, so a byte at its end tells.
class PackedOperands {
 public:
  /// An operand of one run.
  struct Place {
    const std::byte* data = nullptr;
    int64_t panel_bytes = 0;
    bool is_short = false;
    /// Null unless `data` is as it was given.
    const Panels* to_pack = nullptr;
    int64_t in_scratch = 0;

    /// It is valid until the thread that owns `scratch` asks for the next.
    const std::byte* panel(int64_t index, std::byte* scratch) const {
      if (to_pack == nullptr) return data + index * panel_bytes;
      to_pack->pack_panel(scratch + in_scratch, data, index);
      return scratch + in_scratch;
    }
  };
  using Places = std::array<Place, 3>;

  /// Each axis has one stride, in bytes.
  struct Matrix {
    Axis terms;
    Axis columns;
    int64_t element_bytes;
    /// For floats. See Note [Short scales].
    bool may_be_short = false;
  };

  void add(const sdk::Invocation& call, uint32_t argument, const Matrix& matrix, int64_t width);

  /// What each thread needs for `Place::panel`.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  void request(const sdk::Invocation& call, sdk::Preparation& preparation) const;
  void pack(std::string_view format, const sdk::Invocation& call) const;
  void unpack(std::string_view format, const sdk::Invocation& call) const;
  /// For a run.
  Places find(const sdk::Invocation& call) const;

 private:
  struct Entry {
    uint32_t argument;
    Panels panels;
    bool may_be_short;
    /// -1 if the host packs it.
    int64_t in_scratch;

    std::string format() const { return panels.format() + (may_be_short ? ", or short" : ""); }
  };

  const Entry& entry_of(std::string_view format) const;

  std::vector<Entry> entries_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace opdock::cpu
