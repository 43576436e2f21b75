#include "quantized/packed_operands.hpp"

#include <cstring>
#include <span>

#include "machine/cache_line.hpp"

namespace opdock::cpu {
namespace {

/// Moves the high halves to the front, unless a low one is not 0.
bool shorten(std::span<uint32_t> words) {
  if (std::ranges::any_of(words, [](uint32_t word) { return (word & 0xffff) != 0; })) return false;
  auto* target = reinterpret_cast<std::byte*>(words.data());
  for (const uint32_t word : words) {
    const auto half = static_cast<uint16_t>(word >> 16);
    std::memcpy(target, &half, sizeof(half));
    target += sizeof(half);
  }
  return true;
}

}  // namespace

void PackedOperands::add(const sdk::Invocation& call, uint32_t argument, const Matrix& matrix,
                         int64_t width) {
  ProductLayout layout;
  layout.depth.emplace_back(Axis{matrix.terms.extent}).strides[ProductLayout::b] =
      matrix.terms.strides[0];
  layout.columns.extent = matrix.columns.extent;
  layout.columns.strides[ProductLayout::b] = matrix.columns.strides[0];
  const Panels panels(layout, width, matrix.element_bytes);
  const sdk::Operand operand = call.operand(argument);
  const bool is_packed_once = operand.is_constant() && !operand.is_table() && panels.bytes() != 0;
  entries_.push_back({argument, panels, is_packed_once && matrix.may_be_short,
                      is_packed_once ? -1 : scratch_bytes_});
  if (!is_packed_once) scratch_bytes_ += in_whole_cache_lines(panels.panel_bytes());
}

void PackedOperands::request(const sdk::Invocation& call, sdk::Preparation& preparation) const {
  for (const Entry& entry : entries_) {
    if (entry.in_scratch >= 0) continue;
    preparation.request_packing(call.operand(entry.argument), entry.format(),
                                entry.panels.bytes() + (entry.may_be_short ? 1 : 0));
  }
  preparation.allow_unpacking();
}

const PackedOperands::Entry& PackedOperands::entry_of(std::string_view format) const {
  return *std::ranges::find(entries_, format, &Entry::format);
}

void PackedOperands::pack(std::string_view format, const sdk::Invocation& call) const {
  const Entry& entry = entry_of(format);
  const sdk::Operand packed = call.output();
  entry.panels.pack(packed.data(), call.operand(0).data(), 0, 1, call.threads());
  if (!entry.may_be_short) return;
  const auto bytes = static_cast<size_t>(entry.panels.bytes());
  packed.data<bool>()[bytes] = shorten({packed.data<uint32_t>(), bytes / sizeof(uint32_t)});
}

void PackedOperands::unpack(std::string_view format, const sdk::Invocation& call) const {
  const Entry& entry = entry_of(format);
  const sdk::Operand packed = call.operand(0);
  const auto bytes = static_cast<size_t>(entry.panels.bytes());
  if (!entry.may_be_short || !packed.data<bool>()[bytes])
    return entry.panels.unpack(call.output().data(), packed.data());
  std::vector<uint32_t> words(bytes / sizeof(uint32_t));
  for (size_t i = 0; i < words.size(); ++i) words[i] = uint32_t{packed.data<uint16_t>()[i]} << 16;
  entry.panels.unpack(call.output().data(), reinterpret_cast<const std::byte*>(words.data()));
}

PackedOperands::Places PackedOperands::find(const sdk::Invocation& call) const {
  Places places{};
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    const sdk::Operand operand = call.operand(entry.argument);
    const bool is_short = entry.may_be_short && operand.data<bool>()[entry.panels.bytes()];
    places[i] = {operand.data(), entry.panels.panel_bytes() / (is_short ? 2 : 1), is_short,
                 entry.in_scratch < 0 ? nullptr : &entry.panels, entry.in_scratch};
  }
  return places;
}

}  // namespace opdock::cpu
