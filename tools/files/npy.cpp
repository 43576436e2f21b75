#include "files/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <opdock/runtime.hpp>

#include "files/file.hpp"

namespace opdock::tools {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

[[noreturn]] void refuse(const std::string& problem) { throw Error(OD_INVALID_FILE, problem); }

/// "f4" for f32.
std::string type_code(DType dtype) {
  const char kind = is_float(dtype)            ? 'f'
                    : is_signed_integer(dtype) ? 'i'
                    : is_integer(dtype)        ? 'u'
                                               : 'b';
  return fmt::format("{}{}", kind, size_of(dtype));
}

/// The header: a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2,)}.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        read_type();
        seen |= 1;
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!fortran_order) expect("False");
        seen |= 2;
      } else if (key == "shape") {
        read_shape();
        seen |= 4;
      } else {
        damaged();
      }
      accept(",");
    }
    if (seen != 7) damaged();
  }

  /// Throws unless the array has so many bytes, with `size` for each element.
  void check_size(std::string_view element, size_t size, size_t bytes) const {
    // In floating point, since a damaged shape may overflow any integer.
    auto needed = static_cast<double>(size);
    for (const int64_t extent : shape) needed *= static_cast<double>(extent);
    if (needed == static_cast<double>(bytes)) return;
    refuse(fmt::format(
        "{}{} needs {:.0f} bytes, but it holds {}; it is {}", element, to_string(shape), needed,
        bytes,
        needed > static_cast<double>(bytes) ? "truncated" : "damaged, or holds several arrays"));
  }

  std::vector<int64_t> strides() const {
    if (!fortran_order) return row_major_strides(shape);
    std::vector<int64_t> steps = row_major_strides(std::vector(shape.rbegin(), shape.rend()));
    std::ranges::reverse(steps);
    return steps;
  }

  /// The dtype, as in "<f4", and without its byte order.
  std::string written_type;
  std::string type;
  bool is_swapped = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;

 private:
  [[noreturn]] static void damaged() {
    refuse("its header is damaged; write it again with numpy.save");
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : (expect("\""), '"');
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) damaged();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void read_type() {
    if (accept("[")) refuse("it holds a structured array; save each field by itself");
    std::string_view code = quoted();
    written_type = code;
    if (code.find_first_of("<>|=") == 0) {
      is_swapped = code[0] != native_order && (code[0] == '<' || code[0] == '>');
      code.remove_prefix(1);
    }
    type = code;
  }

  void read_shape() {
    shape.clear();
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc() || shape.back() < 0) damaged();
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      accept("L");  // Python 2 wrote long integers so.
      accept(",");
    }
  }

  std::string_view rest_;
};

/// Splits off the header's text, and leaves the data in `bytes`.
std::string_view take_header(std::span<char>& bytes) {
  const std::string_view file(bytes.data(), bytes.size());
  if (file.starts_with("PK"))
    refuse("it is a zip archive, as an .npz file is; give it that suffix");
  if (file.empty()) refuse("it is empty; write it with numpy.save");
  if (!file.starts_with(magic.substr(0, file.size())))
    refuse("it is no .npy file; write it with numpy.save");
  const auto need = [&](size_t size) {
    if (file.size() < size) refuse("it is truncated inside its header; write it again");
  };
  need(magic.size() + 2);
  const int version = static_cast<unsigned char>(file[magic.size()]);
  if (version < 1 || version > 3)
    refuse(fmt::format("its format version is {}, but only 1 to 3 are known", version));
  const size_t start = magic.size() + 2 + (version == 1 ? 2 : 4);
  need(start);
  size_t length = 0;
  for (size_t i = start; i-- > magic.size() + 2;)
    length = length << 8 | static_cast<unsigned char>(file[i]);
  need(start + length);
  bytes = bytes.subspan(start + length);
  return file.substr(start, length);
}

void swap_bytes(std::span<char> bytes, size_t size) {
  for (size_t at = 0; at < bytes.size(); at += size) std::ranges::reverse(bytes.subspan(at, size));
}

/// All of a file before its data.
std::string header_for(char order, const std::string& type, Ints shape) {
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", order, type,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes, after a line end.
  header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  std::string content(magic);
  content +=
      {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return content + header;
}

/// Between UTF-8 and UTF-32. Paths are the standard library's one means for that.
template <class To, class From>
std::basic_string<To> transcoded(const std::basic_string<From>& text) {
  try {
    return std::filesystem::path(text).string<To>();
  } catch (const std::system_error&) {
    refuse("a string is no valid Unicode, which NumPy's dtype U needs");
  }
}

std::string utf8_of(std::span<const char> utf32) {
  std::u32string characters(utf32.size() / sizeof(char32_t), 0);
  std::memcpy(characters.data(), utf32.data(), utf32.size());
  const std::u8string text = transcoded<char8_t>(characters);
  return {text.begin(), text.end()};
}

}  // namespace

Tensor parse_npy(std::span<char> bytes, Device device) {
  const Header header(take_header(bytes));
  const auto known = std::ranges::find_if(
      all_dtypes, [&](const NamedDType& named) { return type_code(named.dtype) == header.type; });
  if (known == all_dtypes.end()) {
    refuse(fmt::format(
        "its dtype is '{}'; convert the array to bool, integers or floats of at most 64 bits",
        header.written_type));
  }
  header.check_size(known->name, size_of(known->dtype), bytes.size());
  if (header.is_swapped) swap_bytes(bytes, size_of(known->dtype));
  const Tensor tensor = from_bytes(std::as_bytes(bytes), header.shape, known->dtype, device);
  return header.fortran_order ? tensor.view(header.shape, header.strides()) : tensor;
}

StringArray parse_npy_strings(std::string content) {
  std::span<char> bytes(content);
  const Header header(take_header(bytes));
  const bool is_unicode = header.type.starts_with('U');
  uint32_t length = 0;
  if (is_unicode || header.type.starts_with('S'))
    std::from_chars(header.type.data() + 1, header.type.data() + header.type.size(), length);
  if (length == 0) {
    refuse(fmt::format("its dtype is '{}', but strings are wanted; save array.astype(str)",
                       header.written_type));
  }
  const size_t size = length * (is_unicode ? sizeof(char32_t) : 1);
  header.check_size(header.type, size, bytes.size());
  if (is_unicode && header.is_swapped) swap_bytes(bytes, sizeof(char32_t));
  StringArray array{header.shape, header.strides(), {}};
  for (; !bytes.empty(); bytes = bytes.subspan(size)) {
    std::string text = is_unicode ? utf8_of(bytes.first(size)) : std::string(bytes.data(), size);
    // NumPy pads each string with zeros.
    text.resize(text.find_last_not_of('\0') + 1);
    array.elements.push_back(std::move(text));
  }
  return array;
}

Tensor read_npy(const Path& path, Device device) {
  std::string content = read_file(path);
  return naming(path.string(), [&] { return parse_npy(content, device); });
}

StringArray read_npy_strings(const Path& path) {
  std::string content = read_file(path);
  return naming(path.string(), [&] { return parse_npy_strings(std::move(content)); });
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16)
    return to_npy(call("cast", {tensor.to(tensor.device().host()), DType::f32}));
  std::string content = header_for(size_of(tensor.dtype()) == 1 ? '|' : native_order,
                                   type_code(tensor.dtype()), tensor.shape());
  const size_t start = content.size();
  content.resize(start + tensor.byte_count());
  tensor.read(std::as_writable_bytes(std::span(content).subspan(start)));
  return content;
}

std::string to_npy(const std::vector<std::string>& elements, Ints shape) {
  std::vector<std::u32string> texts;
  texts.reserve(elements.size());
  size_t length = 1;
  for (const std::string& element : elements) {
    texts.push_back(transcoded<char32_t>(std::u8string(element.begin(), element.end())));
    length = std::max(length, texts.back().size());
  }
  std::string content = header_for(native_order, fmt::format("U{}", length), shape);
  for (std::u32string& text : texts) {
    text.resize(length);
    content.append(reinterpret_cast<const char*>(text.data()), length * sizeof(char32_t));
  }
  return content;
}

}  // namespace opdock::tools
