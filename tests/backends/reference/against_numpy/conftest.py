"""The reference backend beside NumPy, operator by operator."""

import zlib

import numpy as np
import pytest
from runtime import Runtime


@pytest.fixture(scope="session")
def reference(build_dir):
    return Runtime(build_dir, "reference")


def runtime_if_built(build_dir, plugin):
    if not any(build_dir.glob(f"*/opdock/opdock-{plugin}.*")):
        pytest.skip(f"the {plugin} plugin is not built")
    return Runtime(build_dir, plugin)


@pytest.fixture(scope="session")
def cpu(build_dir):
    return runtime_if_built(build_dir, "cpu")


@pytest.fixture(scope="session")
def gpusim(build_dir):
    return runtime_if_built(build_dir, "gpusim")


@pytest.fixture
def random(request):
    """A generator with a seed of the test's own."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def same(request, reference):
    """`same(expected, *args, **named)` calls the operator that the test is named for.

    That is its parameter `op`, or else NAME in `test_NAME` or `test_NAME__more`. Several outputs
    are expected as a tuple. Floats may differ by a few roundings, at the size of the largest.
    """
    op = operator_of(request.node)

    def check(expected, *given, **named):
        results = reference.call(op, *given, **named)
        wanted = expected if isinstance(expected, tuple) else (expected,)
        for result, array in zip(results, map(np.asarray, wanted), strict=True):
            found = result.numpy()
            if array.dtype.kind != "f":
                np.testing.assert_array_equal(found, array, strict=True)
                continue
            share = np.finfo(array.dtype).eps * (64 if array.dtype == np.float64 else 2)
            size = np.abs(array[np.isfinite(array)]).max(initial=0)
            is_elementwise = reference.schemas[op]["rule"] == "elementwise"
            floor = np.finfo(array.dtype).tiny if is_elementwise else share * size
            np.testing.assert_allclose(found, array, share, floor, strict=True)

    return check


def operator_of(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return parameters.get("op", test.originalname.removeprefix("test_").split("__")[0])


@pytest.fixture
def compared_operators(request):
    return {operator_of(test) for test in request.session.items if "same" in test.fixturenames}
