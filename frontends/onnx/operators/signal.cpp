// Fourier transforms, their windows, and mel filters.
#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "operators/conversion.hpp"
#include "operators/slabs.hpp"

namespace opdock::onnx {
namespace {

int64_t signal_integer(const NodeCall& call, size_t input, int64_t otherwise = 0) {
  if (!call.input(input)) return otherwise;
  const std::vector<int64_t> values = call.known_integers(input);
  if (values.size() != 1) {
    reject(fmt::format("input '{}' must be one integer, but has {}", call.node().inputs[input],
                       values.size()));
  }
  return values[0];
}

/// A length, a step or a rate.
int64_t signal_size(const NodeCall& call, size_t input, std::string_view name,
                    int64_t otherwise = 0) {
  const int64_t size = signal_integer(call, input, otherwise);
  if (size < 1 || size > int64_t{1} << 29)
    reject(fmt::format("{} is {}, but must be from 1 to 2^29", name, size));
  return size;
}

/// Cuts signals of [..., n, parts] to a length, or appends zeros.
Tensor signals_of_length(const Tensor& x, int64_t length) {
  const size_t rank = x.shape().size();
  if (length <= x.shape()[rank - 2]) return slice(x, -2, 0, length);
  std::vector<int64_t> pads(2 * rank);
  pads[2 * rank - 2] = length - x.shape()[rank - 2];
  return pad(x, pads);
}

Tensor spectrum_of(const Tensor& x, bool is_one_sided) {
  const Tensor spectrum = dft(x);
  return is_one_sided ? slice(spectrum, -2, 0, x.shape()[x.shape().size() - 2] / 2 + 1) : spectrum;
}

/// The other side of a real signal's spectrum is the mirrored conjugate.
Tensor signal_of_one_side(const NodeCall& call, const Tensor& x, int64_t length) {
  const Tensor side = signals_of_length(x, length / 2 + 1);
  const int64_t rest = (length - 1) / 2;
  const Tensor conjugator = tensor({1.0F, -1.0F}, x.dtype(), call.host());
  const Tensor mirrored = take_steps(call, side, -2, rest, -1, rest) * conjugator;
  return slice(dft(concat({side, mirrored}, -2), true), -1, 0, 1);
}

Results dft_node(const NodeCall& call) {
  const Tensor& input = call.input(0);
  const int64_t given = call.opset() < 20 ? call.integer("axis", 1) : signal_integer(call, 2, -2);
  const auto axis = static_cast<int64_t>(axis_index(given, input.rank()));
  if (axis == input.rank() - 1) {
    reject(fmt::format("axis {} of {} holds the real and imaginary parts; name an earlier one",
                       given, to_string(input.shape())));
  }
  const bool is_inverse = call.flag("inverse");
  const bool is_one_sided = call.flag("onesided");
  if (is_one_sided && input.shape().back() != (is_inverse ? 2 : 1)) {
    reject(fmt::format("with onesided, the input must be {}, but is {}",
                       is_inverse ? "complex, [..., 2]" : "real, [..., 1]",
                       to_string(input.shape())));
  }
  const int64_t extent = input.shape()[axis];
  const int64_t length =
      signal_size(call, 1, "dft_length", is_inverse && is_one_sided ? 2 * (extent - 1) : extent);
  const Tensor x = transpose(input, axis, -2);
  const Tensor y = !is_inverse    ? spectrum_of(signals_of_length(x, length), is_one_sided)
                   : is_one_sided ? signal_of_one_side(call, x, length)
                                  : dft(signals_of_length(x, length), true);
  return {transpose(y, axis, -2)};
}

/// Cuts signals of [batch, n, parts] into frames. They are gathered in the longest pieces that
/// divide both a frame and a step, which takes few indices.
class Framing {
 public:
  Framing(int64_t length, int64_t step)
      : length_(length), step_(step), piece_(std::gcd(length, step)) {}

  /// As [batch, end - begin, length, parts]. No later call may ask for more frames than the first.
  Tensor frames(const NodeCall& call, const Tensor& signal, int64_t begin, int64_t end) {
    if (!pieces_) {
      const Tensor starts = iota(end - begin, DType::i64, call.host()) * (step_ / piece_);
      pieces_ = padded_to_rank(starts, 2) + iota(length_ / piece_, DType::i64, call.host());
    }
    const Tensor covered = slice(signal, 1, begin * step_, (end - 1) * step_ + length_);
    const Ints shape = covered.shape();
    const Tensor taken = take(reshape(covered, {shape[0], shape[1] / piece_, piece_, shape[2]}),
                              slice(pieces_, 0, 0, end - begin), 1);
    return reshape(taken, {shape[0], end - begin, length_, shape[2]});
  }

 private:
  int64_t length_;
  int64_t step_;
  int64_t piece_;
  Tensor pieces_;
};

Results stft_node(const NodeCall& call) {
  // PyTorch's exporters leave out the last axis of a real signal.
  const Tensor signal = padded_to_rank(call.input(0), 3);
  const Tensor& window = call.input(2);
  if (call.input(0).rank() < 2 || signal.rank() != 3) {
    reject(fmt::format("the signal must be [batch, length, 1 or 2], but is {}",
                       to_string(call.input(0).shape())));
  }
  const int64_t extent = signal.shape()[1];
  const int64_t step = signal_size(call, 1, "frame_step");
  const int64_t length =
      signal_size(call, 3, "frame_length", window ? window.element_count() : extent);
  if (window && window.shape() != Ints{length})
    reject(fmt::format("the window must be [{}], but is {}", length, to_string(window.shape())));
  if (length > extent)
    reject(fmt::format("a frame of {} does not fit in a signal of {}", length, extent));

  Framing framing(length, step);
  const auto spectra = [&](const Tensor& signals, int64_t begin, int64_t end) {
    Tensor frames = framing.frames(call, signals, begin, end);
    if (window) frames = widened_if_half(frames) * padded_to_rank(window, 2);
    const bool is_one_sided = call.flag("onesided", true);
    const Tensor spectrum = as_dtype(spectrum_of(frames, is_one_sided), signal.dtype());
    // As a view, one side would keep both in memory.
    return is_one_sided && !is_half(signal.dtype()) ? copy(spectrum) : spectrum;
  };
  const int64_t batch = signal.shape()[0];
  const int64_t count = (extent - length) / step + 1;
  // The frames, and their spectra with both sides.
  const double bytes = 3 * sizeof(float) * static_cast<double>(batch) * static_cast<double>(count) *
                       static_cast<double>(length);
  if (batch < count) {
    return {in_slabs(count, 1, bytes,
                     [&](int64_t begin, int64_t end) { return spectra(signal, begin, end); })};
  }
  return {in_slabs(batch, 0, bytes, [&](int64_t begin, int64_t end) {
    return spectra(slice(signal, 0, begin, end), 0, count);
  })};
}

DType signal_output_dtype(const Attributes& attributes) {
  return attributes.dtype("output_datatype", DType::f32);
}

void check_signal_output(const Attributes& attributes) { signal_output_dtype(attributes); }

Results window_of_cosines(const NodeCall& call, Floats coefficients) {
  const DType dtype = signal_output_dtype(call);
  const Tensor window =
      cosine_window(signal_integer(call, 0), coefficients, !call.flag("periodic", true),
                    is_float(dtype) ? dtype : DType::f32, call.host());
  return {as_dtype(window, dtype)};
}

Results blackman_node(const NodeCall& call) { return window_of_cosines(call, {0.42, 0.5, 0.08}); }
Results hamming_node(const NodeCall& call) {
  return window_of_cosines(call, {25.0 / 46, 21.0 / 46});
}
Results general_hamming_node(const NodeCall& call) {
  return window_of_cosines(call, {call.real("alpha", 0.54F), call.real("beta", 0.46F)});
}
Results hann_node(const NodeCall& call) { return window_of_cosines(call, {0.5, 0.5}); }

/// Triangles whose corners are evenly spaced in mels, and then rounded down to bins. The standard's
/// text leaves the corners open, so they lie where its reference and ONNX Runtime put them.
Results mel_matrix_node(const NodeCall& call) {
  const int64_t bands = signal_size(call, 0, "num_mel_bins");
  const int64_t length = signal_size(call, 1, "dft_length");
  const int64_t rate = signal_size(call, 2, "sample_rate");
  const auto lowest = known_number<double>(call, 3);
  const auto highest = known_number<double>(call, 4);
  const int64_t bins = length / 2 + 1;
  const double bins_per_hertz = static_cast<double>(length + 1) / static_cast<double>(rate);
  if (!(lowest >= 0 && lowest <= highest && std::isfinite(highest))) {
    reject(fmt::format("the edges are {} and {} Hz, but must be finite, and rise from 0 or more",
                       lowest, highest));
  }

  // Mels are a logarithm of 700 + hertz, so even steps in them are powers of one ratio.
  const Tensor shares = iota(bands + 2, DType::f64, call.host()) / (bands + 2);
  const Tensor growth = pow((700 + highest) / (700 + lowest), shares) - 1;
  const Tensor corners = floor((growth * (700 + lowest) + lowest) * bins_per_hertz);
  const Tensor left = slice(corners, 0, 0, bands);
  const Tensor peak = slice(corners, 0, 1, bands + 1);
  const Tensor right = slice(corners, 0, 2);
  // About a dozen steps each give an f64 for every element.
  const double bytes = 12 * sizeof(double) * static_cast<double>(bins) * static_cast<double>(bands);
  return {in_slabs(bins, 0, bytes, [&](int64_t begin, int64_t end) {
    const Tensor bin = padded_to_rank(iota(end - begin, DType::f64, call.host()) + begin, 2);
    const Tensor foot = where(less(bin, peak), left, right);
    const Tensor slopes =
        maximum(abs(peak - foot) - abs(peak - bin), 0) / maximum(abs(peak - foot), 1);
    return as_dtype(where(equal(bin, peak), 1, slopes), signal_output_dtype(call));
  })};
}

}  // namespace

Translations signal_translations() {
  using enum Use;
  constexpr std::string_view window = "output_datatype periodic";
  constexpr Uses mel = {known, known, known, known, known};
  static constexpr Translation table[] = {
      {"BlackmanWindow", 17, blackman_node, {known}, window, check_signal_output},
      {"DFT", 17, dft_node, {data, optional_known}, "axis inverse onesided"},
      {"DFT", 20, dft_node, {data, optional_known, optional_known}, "inverse onesided"},
      {"HammingWindow", 17, hamming_node, {known}, window, check_signal_output},
      {"HammingWindow",
       29,
       general_hamming_node,
       {known},
       "alpha beta output_datatype periodic",
       check_signal_output},
      {"HannWindow", 17, hann_node, {known}, window, check_signal_output},
      {"MelWeightMatrix", 17, mel_matrix_node, mel, "output_datatype", check_signal_output},
      {"STFT", 17, stft_node, {data, known, optional_data, optional_known}, "onesided"},
  };
  return table;
}

}  // namespace opdock::onnx
