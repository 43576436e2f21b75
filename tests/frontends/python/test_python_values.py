"""Strings, maps, sequences and optionals, beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(4, 3)
WORDS = np.array([["b", "é"], ["new", "a"], ["", "new"]], object)


def model_of(signature, body, stored="", ml=4):
    head = f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": {ml}]>'
    body = body.replace("ml.", "ai.onnx.ml.")
    text = f"{head} main {signature} {f'<{stored}>' if stored else ''} {{ {body} }}"
    return onnx.parser.parse_model(text).SerializeToString()


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.ndarray):
        assert_array_equal(ours, theirs, strict=True)
    else:
        assert ours == theirs


@pytest.fixture(params=["cpu", "gpusim"])
def device(request, build_dir):
    if not any(build_dir.glob(f"*/opdock/opdock-{request.param}.*")):
        pytest.skip(f"the {request.param} plugin is not built")
    return request.param


@pytest.fixture
def check(od, device):
    """Holds a session's ports, and its results for each feed, to those of ONNX Runtime."""

    def run(model, *feeds):
        ours = od.InferenceSession(model, providers=[device])
        theirs = onnxruntime.InferenceSession(model)
        for ports in ("get_inputs", "get_outputs"):
            assert [p.type for p in getattr(ours, ports)()] == [
                p.type for p in getattr(theirs, ports)()
            ]
        for feed in feeds:
            assert_same(ours.run(None, feed), theirs.run(None, feed))
        return ours

    return run


def plan_count(model, inputs):
    return max(1, sum(line.startswith("plan ") for line in model.explain(inputs).splitlines()))


def test_strings_are_moved_and_compared(od, device):
    model = model_of(
        "(string[n, 2] x) => (string[?] y, bool[n] same)",
        """first = Gather<axis = 1>(x, zero)
           turned = Transpose(x)
           second = Gather(turned, one)
           same = Equal(first, second)
           blank = Constant<value_string = "">()
           is_blank = Equal(first, blank)
           filled = Where(is_blank, filler, first)
           flat = Reshape(x, all)
           kept = Cast<to = 8>(flat)
           y = Concat<axis = 0>(filled, kept)""",
        'int64 zero = {0}, int64 one = {1}, int64[1] all = {-1}, string filler = {"none"}',
    )
    others = np.array([["x", "x"], ["x", "y"], ["none", "z"]])
    session = od.InferenceSession(model, providers=[device])
    for x in (WORDS, others, np.asfortranarray(WORDS), WORDS[:0]):
        y = np.array([*(word or "none" for word in x[:, 0].tolist()), *x.ravel().tolist()], object)
        assert_same(session.run(None, {"x": x}), [y, x[:, 0] == x[:, 1]])


def test_strings_keep_every_byte(od):
    model = onnx.load_from_string(
        model_of("(string[n] x) => (int64[n] y, string[n] z)", "z = Identity(x)")
    )
    keys = {"keys_strings": ["a\0b", "a"], "values_int64s": [1, 2]}
    model.graph.node.append(
        onnx.helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", **keys)
    )
    y, z = od.InferenceSession(model.SerializeToString()).run(None, {"x": ["a\0b", b"a", "a\0"]})
    assert (y.tolist(), z.tolist()) == ([1, 2, -1], ["a\0b", "a", "a\0"])


FAR = [5, -(2**63) + 1, 2**63 - 1, 10**12, -7]
NUMBERS = np.array([*FAR, 0, 1, 2, 3, 6, -1, -(2**63)], np.int64)
REALS = np.array([0.5, -0.0, np.nan, 3, -np.inf, 2.5, 1], np.float32)


@pytest.mark.parametrize(
    ("types", "node", "x", "ml"),
    [
        ("string int64", 'LabelEncoder<classes_strings = ["a", "b"]>', WORDS, 1),
        ("int64 string", 'LabelEncoder<classes_strings = ["a", "b"]>', NUMBERS, 1),
        ("string string", 'LabelEncoder<keys_strings = ["a"], values_strings = ["z"]>', WORDS, 2),
        ("string float", 'LabelEncoder<keys_strings = ["é"], values_floats = [2.5]>', WORDS, 2),
        ("int64 int64", "LabelEncoder<keys_int64s = [3, -1], values_int64s = [7, 8]>", NUMBERS, 2),
        (
            "int64 int64",
            f"LabelEncoder<keys_int64s = {FAR}, values_int64s = [1, 2, 3, 4, 5]>",
            NUMBERS,
            2,
        ),
        (
            "float string",
            'LabelEncoder<keys_floats = [3.0, nan, 0.0, 0.5], values_strings = ["a", "b", "c", "d"]'
            ', default_string = "?">',
            REALS,
            4,
        ),
        (
            "float int64",
            "LabelEncoder<keys_floats = [3.0, 1e-9, 0.0, -inf], values_int64s = [1, 2, 3, 4]>",
            REALS,
            2,
        ),
        ("string int64", 'CategoryMapper<cats_strings = ["b"], cats_int64s = [3]>', WORDS, 1),
        ("int64 string", 'CategoryMapper<cats_strings = ["b"], cats_int64s = [3]>', NUMBERS, 1),
        ("string float", 'OneHotEncoder<cats_strings = ["é", "", "a"]>', WORDS, 1),
        ("int64 float", f"OneHotEncoder<cats_int64s = {FAR}>", NUMBERS, 1),
        ("float float", "OneHotEncoder<cats_int64s = [2, 1], zeros = 0>", REALS[-2:], 1),
    ],
)
def test_encoders(check, types, node, x, ml):
    source, target = types.split()
    check(model_of(f"({source}[] x) => ({target}[] y)", f"y = ml.{node}(x)", ml=ml), {"x": x})


def test_a_missing_value_is_no_category(check):
    body = "y = ml.OneHotEncoder<cats_int64s = [0, 1]>(x)"
    check(model_of("(float[n] x) => (float[n, 2] y)", body), {"x": np.float32([np.nan, 0, 1])})


def test_maps_keep_their_keys_beside_an_empty_branch(od):
    maps = "seq(map(int64, float))"
    body = """y = If(c) <then_branch = a () => (p) { p = Optional() }, else_branch = b () => (q) {
        z = ml.ZipMap<classlabels_int64s = [4, 2]>(x) q = Optional(z) }>"""
    model = onnx.load_from_string(
        model_of(f"(bool c, float[1, 2] x) => (optional({maps}) y)", body)
    )
    inner = model.graph.output[0].type.optional_type.elem_type
    model.graph.node[0].attribute[0].g.node[0].attribute.append(
        onnx.helper.make_attribute("type", inner)
    )
    session = od.InferenceSession(model.SerializeToString())
    feed = {"c": np.array(False), "x": np.float32([[1, 3]])}
    assert session.run(None, feed) == [[{4: 1, 2: 3}]]


def test_an_unknown_category_is_an_error_unless_it_may_give_zeros(od, device):
    body = 'y = ml.OneHotEncoder<cats_strings = ["a"], zeros = 0>(x)'
    session = od.InferenceSession(
        model_of("(string[n] x) => (float[n, 1] y)", body), None, [device]
    )
    with pytest.raises(IndexError, match="unknown category" if device == "cpu" else "range"):
        session.run(None, {"x": ["a", "b"]})
    assert session.run(None, {"x": ["a"]})[0].tolist() == [[1]]


@pytest.mark.parametrize(
    ("key", "labels"), [("string", 'strings = ["z", "é", "a"]'), ("int64", "int64s = [9, -1, 4]")]
)
def test_zip_map_gives_a_dict_for_each_row(check, key, labels):
    model = model_of(
        f"(float[n, 3] x) => (seq(map({key}, float)) y, float[n, 3] z)",
        f"z = Neg(x)  y = ml.ZipMap<classlabels_{labels}>(z)",
    )
    session = check(model, {"x": X}, {"x": X[:0]})
    assert plan_count(session.model, {"x": X}) == 1
    assert_array_equal(session.run(["z"], {"x": X})[0], -X)


def test_dict_vectorizer(check):
    body = 'v = ml.DictVectorizer<string_vocabulary = ["b", "a", "c"]>(x)  y = Neg(v)'
    model = model_of("(map(string, float) x) => (float[1, 3] y)", body)
    check(model, {"x": {"a": 4.0, "c": 8.0}}, {"x": {"other": 1.0, "b": 2.0}})
    body = "y = ml.DictVectorizer<int64_vocabulary = [7, -1]>(x)"
    check(model_of("(map(int64, float) x) => (float[1, 2] y)", body), {"x": {-1: 0.5}})


def cast_map(value, target, form):
    body = f'y = ml.CastMap<cast_to = "TO_{target.upper()}", map_form = "{form}", max_map = 5>(x)'
    return model_of(f"(map(int64, {value}) x) => ({target}[1, ?] y)", body)


@pytest.mark.parametrize(
    ("target", "form"), [("int64", "DENSE"), ("string", "DENSE"), ("float", "SPARSE")]
)
def test_cast_map(check, target, form):
    check(cast_map("float", target, form), {"x": {3: 2.5, 0: -7.0}})


def test_cast_map_reads_numbers_from_strings(od):
    # ONNX Runtime takes no such map from Python.
    session = od.InferenceSession(cast_map("string", "float", "SPARSE"))
    assert session.run(None, {"x": {3: "2.5", 0: "-7"}})[0].tolist() == [[-7, 0, 0, 2.5, 0]]
    with pytest.raises(ValueError, match="the key 3 is no f32"):
        session.run(None, {"x": {3: "2.5 kg"}})
    with pytest.raises(IndexError, match="max_map is 5"):
        session.run(None, {"x": {5: "1"}})


def test_a_sequence_within_a_model_leaves_one_plan(check):
    model = model_of(
        "(float[n, 3] x) => (float[3] y, float[?, 3] z)",
        """rows = SplitToSequence<keepdims = 0>(x, one)
           length = SequenceLength(rows)
           last = Sub(length, one)
           row = SequenceAt(rows, last)
           y = Neg(row)
           fewer = SequenceErase(rows, one)
           more = SequenceInsert(fewer, w, zero)
           z = ConcatFromSequence<axis = 0, new_axis = 1>(more)""",
        "int64 zero = {0}, int64 one = {1}, float[3] w = {7, 8, 9}",
    )
    session = check(model, {"x": X}, {"x": X[:2]}, {"x": np.ones((1100, 3), np.float32)})
    assert plan_count(session.model, {"x": X}) == 1


GROWING = model_of(
    "(float[n, 3] x) => (float[?] y, seq(float[]) all)",
    """rows = SplitToSequence<keepdims = 0>(x)
       length = SequenceLength(rows)
       none = SequenceEmpty()
       all = Loop(length, "", none) <body = b(int64 i, bool go, seq(float[]) s)
                                            => (bool on, seq(float[]) t) {
         on = Identity(go)
         row = SequenceAt(rows, i)
         twice = Add(row, row)
         t = SequenceInsert(s, twice)
       }>
       y = ConcatFromSequence<axis = 0>(all)""",
)


def test_a_loop_that_appends_has_as_many_plans_for_any_length(check):
    feeds = [{"x": np.arange(3 * n, dtype=np.float32).reshape(n, 3)} for n in (3, 200)]
    model = check(GROWING, *feeds).model
    assert plan_count(model, feeds[0]) == plan_count(model, feeds[1]) <= 4


def test_edits_anywhere_leave_the_older_sequence_alone(od):
    model = model_of(
        "(int64 count, int64[n] into, int64[n] out_of, seq(int64[]) x)"
        " => (seq(int64[]) y, seq(int64[]) z)",
        """y = Loop(count, "", x) <body = b(int64 i, bool go, seq(int64[]) s)
                                         => (bool on, seq(int64[]) t) {
             on = Identity(go)
             p = Gather(into, i)
             q = Gather(out_of, i)
             longer = SequenceInsert(s, i, p)
             longest = SequenceInsert(longer, p)
             t = SequenceErase(longest, q)
           }>
           z = Identity(x)""",
    )
    random, expected = np.random.default_rng(0), [-1]
    into, out_of = ([int(random.integers(-i - 1, i + 1)) for i in range(500)] for _ in "ab")
    for i in range(500):
        expected.insert(into[i], i)
        expected.append(into[i])
        del expected[out_of[i]]
    y, z = od.load(model).run({"count": 500, "into": into, "out_of": out_of, "x": [-1]}).values()
    assert ([item.item() for item in y], [item.item() for item in z]) == (expected, [-1])


def test_sequences_pass_through_branches_that_follow_the_data(check):
    model = model_of(
        "(seq(float[]) xs, float[4, 3] x) => (seq(float[]) y, int64 n)",
        """total = ReduceSum<keepdims = 0>(x)
           c = Greater(total, zero)
           own = SequenceConstruct(x, total)
           y = If(c) <then_branch = t() => (seq(float[]) a) { a = SequenceInsert(xs, x) },
                      else_branch = e() => (seq(float[]) b) { b = Identity(own) }>
           n = SequenceLength(y)""",
        "float zero = {0}",
    )
    check(model, {"xs": [X[0]], "x": X}, {"xs": [X[0]], "x": -X}, {"xs": [X, X[1]], "x": X})


def test_sequence_map(check):
    model = model_of(
        "(seq(float[]) xs, float[3] x) => (seq(float[]) y, seq(int64[]) z)",
        """y, z = SequenceMap(xs, x) <body = b(float[] a, float[3] b) => (float[] c, int64[] d) {
             c = Add(a, b)
             d = Shape(c)
           }>""",
    )
    check(model, {"xs": [X, X[0], X], "x": X[1]})


def test_sequences_of_strings(od, device):
    body = "y = SequenceInsert(xs, x)  z = ConcatFromSequence<axis = 0>(y)"
    model = model_of("(seq(string[]) xs, string[n] x) => (seq(string[]) y, string[?] z)", body)
    session = od.InferenceSession(model, providers=[device])
    for xs in ([WORDS[0], WORDS[1, :1]], []):
        expected = [*xs, WORDS[2]]
        assert_same(session.run(None, {"xs": xs, "x": WORDS[2]}), [expected, np.hstack(expected)])


def test_the_caller_may_write_to_the_tensors_of_a_sequence(od):
    body = "y = SequenceInsert(xs, w)  z = SequenceConstruct(w)"
    model = model_of(
        "(seq(float[]) xs) => (seq(float[]) y, seq(float[]) z)", body, "float[1] w = {5}"
    )
    session, x = od.InferenceSession(model), np.ones(100_000, np.float32)
    for _ in range(2):
        y, z = session.run(None, {"xs": [x]})
        assert (y[0][0], y[1][0], z[0][0]) == (1, 5, 5)
        for item in y + z:
            item[:] = 0


def test_optionals(check):
    model = model_of(
        "(optional(float[3]) bias, float[4, 3] x) => (float[4, 3] y, optional(float[3]) same)",
        """has = OptionalHasElement(bias)
           y = If(has) <then_branch = t() => (float[4, 3] a) {
                          b = OptionalGetElement(bias)
                          a = Add(x, b)
                        }, else_branch = e() => (float[4, 3] c) { c = Neg(x) }>
           same = Identity(bias)""",
    )
    session = check(model, {"bias": X[1], "x": X}, {"bias": None, "x": X})
    assert session.run(None, {"x": X})[1] is None
    assert plan_count(session.model, {"x": X}) == 1


def test_a_model_gives_tensors_within_its_containers(od):
    model = od.load(GROWING)
    assert [port.kind for port in model.outputs] == ["tensor", "sequence"]
    assert str(model.outputs[1]) == "all: sequence of f32[...]"
    results = model.run({"x": X})
    assert all(isinstance(item, od.Tensor) for item in [results["y"], *results["all"]])
    assert_allclose([item.numpy() for item in results["all"]], 2 * X)
    with pytest.raises(ValueError, match="plain tensors"):
        model.run({"x": X}, out={"y": results["y"]})


@pytest.mark.parametrize(
    ("signature", "body", "error", "message"),
    [
        ("(string[2] x) => (string[2] y)", "y = Add(x, x)", NotImplementedError, "of strings"),
        ("(string[2] x) => (float[2] y)", "y = Cast<to = 1>(x)", NotImplementedError, "conversion"),
        ("(string[2] x) => (int64[2] y)", "y = Identity(x)", ValueError, "as numbers, but it has"),
        ("(string[2] x, int64[2] i) => (bool[2] y)", "y = Equal(x, i)", ValueError, "mix"),
        ("(seq(float[]) x) => (float[2] y)", "y = Neg(x)", ValueError, "'x' must be a tensor"),
        ("(float[2] x) => (int64 y)", "y = SequenceLength(x)", ValueError, "must be a sequence"),
        (
            "(seq(seq(float[])) x) => (int64 y)",
            "y = SequenceLength(x)",
            NotImplementedError,
            "nest",
        ),
        (
            "(int64[2] x) => (float[2, 1] y)",
            'y = ml.OneHotEncoder<cats_strings = ["a"]>(x)',
            ValueError,
            "its keys are strings",
        ),
    ],
)
def test_a_misuse_is_refused_at_load(od, signature, body, error, message):
    with pytest.raises(error, match=message):
        od.load(model_of(signature, body))


@pytest.mark.parametrize(
    ("port", "body", "x", "error", "message"),
    [
        ("string[n]", "y = Size(x)", ["a", None], TypeError, "only str or bytes"),
        ("string[n]", "y = Size(x)", np.arange(2), ValueError, "it is a tensor of numbers"),
        ("string[n]", "y = Size(x)", WORDS, ValueError, r"wrong shape: it is string\[3, 2\]"),
        ("int64[n]", "y = Size(x)", WORDS[0], TypeError, "no dtype .object."),
        ("seq(float[])", "y = SequenceLength(x)", [X[0], np.arange(2)], ValueError, "wrong dtype"),
        ("seq(float[])", "y = SequenceLength(x)", {}, TypeError, "takes a list"),
        ("seq(int64[])", "y = SequenceAt(x, one)", [1], IndexError, "position 1 .* sequence of 1"),
        ("seq(int64[])", "y = ConcatFromSequence<axis = 0>(x)", [], ValueError, "is empty"),
        ("optional(int64)", "y = OptionalGetElement(x)", None, ValueError, "optional is empty"),
        ("optional(int64)", "y = Neg(x)", None, ValueError, "optional is empty"),
        (
            "map(int64, float)",
            'y = ml.CastMap<cast_to = "TO_INT64">(x)',
            {0.5: 1},
            TypeError,
            "keys",
        ),
        (
            "float[n]",
            "wide = Expand(x, many)  s = SplitToSequence(wide)  y = SequenceLength(s)",
            [1],
            RuntimeError,
            "may have 10000000 tensors",
        ),
    ],
)
def test_a_wrong_input_is_named(od, port, body, x, error, message):
    stored = "int64 one = {1}, int64[1] many = {99999999}"
    model = od.load(model_of(f"({port} x) => (int64 y)", body, stored))
    with pytest.raises(error, match=message):
        model.run({"x": x})
