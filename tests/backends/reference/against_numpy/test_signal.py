import numpy as np
import pytest


def in_parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 12, 37])
def test_dft(length, same, random):
    x = random.normal(size=(2, 3, length, 2))
    z = x[..., 0] + 1j * x[..., 1]
    same(in_parts(np.fft.fft(z)), x)
    same(in_parts(np.fft.ifft(z)), x, True)
    same(in_parts(np.fft.fft(z.real)), x[..., :1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [400, 67 * 71, 3 * 4099, 2**16])
def test_long_transforms_keep_their_tolerance(length, dtype, cpu, random):
    """The reference would take too long over these, so the conformance kit does not draw them."""
    x = random.normal(size=(length, 2)).astype(dtype)
    expected = in_parts(np.fft.fft(x.astype(np.float64) @ [1, 1j]))
    epsilons = cpu.schemas["dft"]["tolerance"][f"f{8 * x.itemsize}"]
    allowed = epsilons * np.finfo(dtype).eps * np.abs(expected).max()
    np.testing.assert_allclose(cpu.call("dft", x)[0].numpy(), expected, 0, allowed)


@pytest.mark.parametrize("device", ["cpu", "gpusim"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [12, 67, 80])
def test_huge_and_tiny_signals_side_by_side(length, dtype, device, request):
    """gpusim takes the decomposition. The chirp makes the largest sums in Bluestein's method."""
    runtime, limits = request.getfixturevalue(device), np.finfo(dtype)
    chirp = np.exp(1j * np.pi * np.arange(length) ** 2 / length)
    for inverse, z in [(True, np.full(length, 1 + 1j)), (True, chirp), (False, chirp)]:
        expected = in_parts(np.fft.ifft(z) if inverse else np.fft.fft(z))
        peak = max(1, np.abs(expected).max())
        sizes = np.array([limits.max / 2 / peak, limits.tiny * 1024, 1], float)[:, None, None]
        found = runtime.call("dft", (in_parts(z) * sizes).astype(dtype), inverse)[0].numpy()
        allowed = 32 * limits.eps * np.abs(expected).max()
        np.testing.assert_allclose(found / sizes, [expected] * 3, 0, allowed)


@pytest.mark.parametrize(
    ("coefficients", "window"),
    [([0.5, 0.5], np.hanning), ([0.54, 0.46], np.hamming), ([0.42, 0.5, 0.08], np.blackman)],
)
def test_cosine_window(coefficients, window, same):
    for count in (0, 1, 9, 10):
        same(window(count), count, coefficients, True, np.float64)
    same(window(11)[:10].astype(np.float32), 10, coefficients)
