#include "files/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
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

  DType dtype = DType::f32;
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
    const std::string written(code);
    if (code.find_first_of("<>|=") == 0) {
      is_swapped = code[0] != native_order && (code[0] == '<' || code[0] == '>');
      code.remove_prefix(1);
    }
    const auto known = std::ranges::find_if(
        all_dtypes, [&](const NamedDType& named) { return type_code(named.dtype) == code; });
    if (known == all_dtypes.end()) {
      refuse(fmt::format(
          "its dtype is '{}'; convert the array to bool, integers or floats of at most 64 bits",
          written));
    }
    dtype = known->dtype;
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

}  // namespace

Tensor parse_npy(std::span<char> bytes, Device device) {
  Header header(take_header(bytes));
  const size_t size = size_of(header.dtype);
  // In floating point, since a damaged shape may overflow any integer.
  auto needed = static_cast<double>(size);
  for (const int64_t extent : header.shape) needed *= static_cast<double>(extent);
  if (needed != static_cast<double>(bytes.size())) {
    refuse(fmt::format("{}{} needs {:.0f} bytes, but it holds {}; it is {}", name_of(header.dtype),
                       to_string(header.shape), needed, bytes.size(),
                       needed > static_cast<double>(bytes.size())
                           ? "truncated"
                           : "damaged, or holds several arrays"));
  }
  for (size_t at = 0; header.is_swapped && at < bytes.size(); at += size)
    std::ranges::reverse(bytes.subspan(at, size));
  Tensor tensor = from_bytes(std::as_bytes(bytes), header.shape, header.dtype, device);
  if (!header.fortran_order) return tensor;
  std::vector<int64_t> strides =
      row_major_strides(std::vector(header.shape.rbegin(), header.shape.rend()));
  std::ranges::reverse(strides);
  return tensor.view(header.shape, strides);
}

Tensor read_npy(const Path& path, Device device) {
  std::string content = read_file(path);
  try {
    return parse_npy(content, device);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", path.string(), error.what()));
  }
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16)
    return to_npy(call("cast", {tensor.to(tensor.device().host()), DType::f32}));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : native_order, type_code(tensor.dtype()),
                  fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  // The data starts at a multiple of 64 bytes, after a line end.
  header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  std::string content(magic);
  content +=
      {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  content += header;
  const size_t start = content.size();
  content.resize(start + tensor.byte_count());
  tensor.read(std::as_writable_bytes(std::span(content).subspan(start)));
  return content;
}

}  // namespace opdock::tools
