"""A backend's kernels.json."""

import re

import pytest


@pytest.fixture
def schema(store, entry):
    view = {"kind": "view", "rule": "custom", "example": {"x": [2]}}
    return store(
        "family.json",
        [
            entry | {"name": "acme::basic", "kind": "primitive"},
            entry | {"name": "acme::mapped", "functor": True, "dtypes": ["i32", "f32"]},
            entry | {"name": "acme::seen"} | view,
        ],
    )


def group(*operators, **fields):
    return {"operators": operators} | fields


@pytest.fixture
def manifest(store):
    return lambda **fields: store(
        "kernels.json", {"version": 1, "namespace": "vendor::gpu", "kernels": []} | fields
    )


@pytest.mark.parametrize(
    ("groups", "dtypes"),
    [
        ([], {}),
        ([group("@all", dtypes=["f32"])], {"basic": "OD_F32", "mapped": "OD_F32"}),
        ([group("@all", dtypes=["integer"])], {"mapped": "OD_I32"}),
        ([group("@primitives", dtypes=["f64"])], {"basic": "OD_F64"}),
        ([group("@functors")], {"mapped": "OD_I32, OD_F32"}),
        ([group("@functors"), group("acme::mapped", dtypes=["i32"])], {"mapped": "OD_I32"}),
        ([group("acme::mapped", dtypes=["i32"]), group("@functors")], {"mapped": "OD_I32"}),
    ],
)
def test_selectors_choose_and_names_override_them(generated, schema, manifest, groups, dtypes):
    table = generated(schema, manifest=manifest(kernels=groups))["kernel_table.cpp"]
    assert dict(re.findall(r"acme_(\w+)_dtypes\[\] = \{(.*)\}", table)) == dtypes


@pytest.mark.parametrize(
    ("change", "field", "hint"),
    [
        ({"version": 2}, "version", "use a newer opdock"),
        ({"kernel": []}, "kernel", "did you mean 'kernels'?"),
        ({"namespace": "vendor::"}, "namespace", "wanted a C++ namespace"),
        ({"namespace": "société"}, "namespace", "found 'société'"),
        ({"kernels": [{}]}, "kernels[0].operators", "it is missing"),
        ({"kernels": ["acme::basic"]}, "kernels[0]", "wanted an object"),
        ({"kernels": [group("@all", stride=True)]}, "kernels[0].stride", "'strided'?"),
        ({"kernels": [group("@all", prepared="yes")]}, "kernels[0].prepared", "true or false"),
        ({"kernels": [group("@all", dtypes=["f8"])]}, "kernels[0].dtypes[0]", "'f8' is unknown"),
        ({"kernels": [group("acme::basci")]}, "kernels[0].operators[0]", "'acme::basic'?"),
        ({"kernels": [group("@functor")]}, "kernels[0].operators[0]", "'@functors'?"),
        ({"kernels": [group("acme::seen")]}, "kernels[0].operators[0]", "needs no kernel"),
        ({"kernels": [group("acme::basic")] * 2}, "kernels[1].operators[0]", "listed twice"),
        ({"kernels": [group("acme::basic", dtypes=["i8"])]}, "kernels[0].operators[0]", "none of"),
    ],
)
def test_a_mistake_names_its_place(refusal, schema, manifest, change, field, hint):
    message = refusal(schema, manifest=manifest(**change))
    assert f"kernels.json: field '{field}': " in message
    assert hint in message


def test_a_family_without_operators_includes_nothing(generated, schema, store, manifest):
    files = generated(schema, store("empty.json", []), manifest=manifest())
    assert "#include" not in files["kernels/empty.hpp"]
