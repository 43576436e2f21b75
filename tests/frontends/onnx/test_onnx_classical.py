"""Linear models, SVMs and numerical preprocessing beside ONNX Runtime."""

import numpy as np
import pytest
from classical_models import TRANSFORMS, side_by_side
from onnx import helper
from onnx_models import assert_same, floats, ints, model_of, node, onnxruntime_results

X = floats(37, 5)
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


def numbers(*shape):
    return floats(*shape).ravel().tolist()


def check(run, device, specs, x=X, **more):
    inputs = {"x": x} | more
    model = side_by_side(specs, inputs)
    assert_same(run(model, inputs, device), onnxruntime_results(model, inputs), (1e-4, 2e-5))


def linear(columns, labels=None, **more):
    attributes = {"coefficients": numbers(columns, 5), "intercepts": numbers(columns)} | more
    if labels is None:
        return "LinearRegressor", attributes | {"targets": columns}
    return "LinearClassifier", attributes | {"classlabels_ints": labels}


def svc(counts, kernel="RBF", with_probabilities=False, **more):
    classes, vectors = len(counts), sum(counts)
    pairs = classes * (classes - 1) // 2
    attributes = {
        "classlabels_ints": [9 - 2 * i for i in range(classes)],
        "vectors_per_class": counts,
        "support_vectors": numbers(vectors, 5),
        "coefficients": numbers(classes - 1, vectors),
        "rho": [value / 8 for value in numbers(pairs)],
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
    }
    if with_probabilities:
        attributes |= {"prob_a": [-3.0] * pairs, "prob_b": numbers(1, pairs)}
    return "SVMClassifier", attributes | more


def svr(kernel="RBF", **more):
    attributes = {"n_supports": 6, "support_vectors": numbers(6, 5), "coefficients": numbers(6)}
    attributes |= {"rho": [0.1], "kernel_type": kernel, "kernel_params": [0.2, 0.5, 2.0]}
    return "SVMRegressor", attributes | more


def test_linear_models(run, any_device):
    forms = [(1, None), (3, None), (1, [7, 3]), (2, [7, 3]), (3, [7, 3, 5])]
    specs = [linear(*form, post_transform=name) for form in forms for name in TRANSFORMS[:4]]
    check(run, any_device, specs)


def test_many_rows(run, device):
    specs = [linear(1), linear(3, [7, 3, 5], post_transform="SOFTMAX"), svc([3, 2, 2]), svr()]
    check(run, device, specs, floats(300, 5))


def test_svms_with_each_kernel(run, any_device):
    specs = [svc(counts, kernel) for kernel in KERNELS for counts in ([3, 2], [2, 1, 4, 3])]
    specs += [svr(kernel) for kernel in KERNELS]
    specs += [svc([3, 2], post_transform=name) for name in ("LOGISTIC", "SOFTMAX")]
    specs += [svc([3, 2, 2], post_transform="SOFTMAX"), svr(one_class=1)]
    check(run, any_device, specs)


def test_svms_without_support_vectors(run, device):
    lacking = {"support_vectors": None, "rho": [0.1]}
    specs = [
        svr(n_supports=0, coefficients=numbers(5), **lacking),
        svc([1, 1, 1], vectors_per_class=None, coefficients=numbers(3, 5), **lacking),
    ]
    check(run, device, specs)


def test_probabilities_stop_where_libsvm_does(run, any_device):
    specs = [svc([3] * classes, "RBF", True) for classes in (2, 3, 5)]
    check(run, any_device, [*specs, svc([3, 3, 3], "POLY", True)])


@pytest.mark.parametrize(("mean", "spread"), [(1e4, 1), (0, 1e3)])
def test_rbf_keeps_its_digits_far_from_the_origin(run, any_device, mean, spread):
    vectors = (floats(6, 5) * spread + mean).astype(np.float32)
    x = np.concatenate([vectors + X[:6], [[np.inf] * 5, [0, -np.inf, 0, 0, 0]]], dtype=np.float32)
    check(run, any_device, [svr(support_vectors=vectors.ravel().tolist())], x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_inputs_of_each_dtype_and_single_rows(run, device, dtype):
    specs = [linear(3, [7, 3, 5]), svc([2, 2, 2])]
    specs += [("Scaler", {"offset": numbers(n), "scale": numbers(1, n)}) for n in (1, 5)]
    specs += [("Normalizer", {"norm": norm}) for norm in ("MAX", "L1", "L2")]
    x = (X * 2).astype(dtype)
    x[1] = 0
    check(run, device, specs, x)
    check(run, device, specs, x[0])


def test_imputer_and_binarizer(run, any_device):
    whole = np.round(X)
    specs = [
        ("Imputer", {"imputed_value_floats": numbers(count), "replaced_value_float": missing})
        for count, missing in [(5, np.nan), (1, 1.0)]
    ]
    check(run, any_device, specs, np.where(whole == 0, np.float32("nan"), whole))
    integers = {"imputed_value_int64s": [2**60 + 1, 6, 7, 8, 9], "replaced_value_int64": -1}
    check(run, any_device, [("Imputer", integers)], whole.astype(np.int64))
    check(run, any_device, [("Binarizer", {}), ("Binarizer", {"threshold": 1.0})], whole)


def test_features_are_picked_and_joined(run, any_device):
    for x in (X, ints(5, 6, 7, 8, 9), floats(2, 3, 5)):
        check(run, any_device, [("ArrayFeatureExtractor", {})], x, places=ints([4, 0], [1, 1]))
    joined = [("FeatureVectorizer", {"inputdimensions": [3, 6, 2]})]
    check(run, any_device, joined, second=floats(37, 2, 2), third=floats(37, 2))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_cdist(run, any_device, metric):
    inputs = {"a": X, "b": floats(6, 5)}
    model = model_of([node("CDist", inputs, ["y"], domain="com.microsoft", metric=metric)], inputs)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    assert_same(run(model, inputs, any_device), onnxruntime_results(model, inputs))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (linear(2, coefficients=numbers(7)), "'coefficients' must hold 2 rows of one length"),
        (linear(2, coefficients=numbers(8)), "fitted to 4 features, but the input has 5"),
        (linear(3, [1, 2, 3], intercepts=[1.0]), "'intercepts' must have 3 elements"),
        (linear(1, post_transform="TANH"), "post_transform must be NONE, SOFTMAX"),
        (svc([2, 2], vectors_per_class=[5, -1]), "'vectors_per_class' has -1"),
        (svc([2, 2], vectors_per_class=[4]), "'vectors_per_class' must have 2 elements"),
        (svc([2, 2, 2], rho=[1.0]), "'rho' must have 3 elements"),
        (svc([2, 2], prob_a=[1.0]), "'prob_b' must have 1 elements"),
        (svr(n_supports=2**62), "'support_vectors' must hold"),
        (svr(coefficients=[1.0]), "'coefficients' must have 6 elements"),
        (svr(kernel_params=[1.0]), "'kernel_params' must have 3 elements"),
        (("Scaler", {"scale": [1.0, 2.0]}), "'scale' must have 5 elements"),
        (("Imputer", {"imputed_value_int64s": [1]}), "'imputed_value_floats' must have 5"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(refusal, spec, message):
    assert message in refusal(side_by_side([spec], {"x": X}), {"x": X})


def test_labels_that_are_strings(run, any_device):
    words = {"classlabels_ints": None, "classlabels_strings": ["low", "é", "high"]}
    specs = [(op, attributes | words) for op, attributes in (linear(3, []), svc([2, 2, 2]))]
    model = side_by_side(specs, {"x": X})
    results, expected = run(model, {"x": X}, any_device), onnxruntime_results(model, {"x": X})
    assert [each.tolist() for each in results[::2]] == [each.tolist() for each in expected[::2]]
    assert_same(results[1::2], expected[1::2], (1e-4, 2e-5))
