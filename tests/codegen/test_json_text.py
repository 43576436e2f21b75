"""Schemas and manifests as editors save them and as people mistype them."""

import json

import pytest

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "escaped and sorted": lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_the_way_of_saving_changes_nothing(generated, store, entry, save):
    schema = store("family.json", [entry])
    document = {"version": 1, "namespace": "acme", "kernels": [{"operators": ["@all"]}]}
    manifest = store("kernels.json", document)
    expected = generated(schema) | generated(schema, manifest=manifest)
    assert entry["doc"] in expected["operators.md"]
    for file in [schema, manifest]:
        file.write_bytes(save(file.read_text("utf-8")))
    assert generated(schema) | generated(schema, manifest=manifest) == expected


@pytest.mark.parametrize("is_manifest", [False, True], ids=["schema", "manifest"])
@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        (b'{\n"a": [\n1,]\n}', 3, "unexpected ']'"),
        (b'{\r\n"a": 1,\r\n}', 3, "unexpected '}'"),
        (b'{\n"a": 1,\n"b": {"a": 2},\n"a": 3\n}', 4, 'the key "a" appears twice'),
        (b"{\n// why\n}", 2, "not JSON"),
        (b'{\n"a": 1e999\n}', 2, "too large"),
        (b'{\n"a": "\xe9"}', 2, "UTF-8"),
        (b"[" * 1000, 1, "nested deeper"),
        (b"", 1, "end of input"),
        ("{}".encode("utf-16"), 1, "save it as UTF-8"),
    ],
    ids=["list", "object", "twice", "comment", "huge", "latin-1", "deep", "empty", "utf-16"],
)
def test_a_slip_gives_its_line(refusal, store, entry, is_manifest, text, line, hint):
    file = store("typed.json", text)
    sound = store("family.json", [entry])
    message = refusal(sound, manifest=file) if is_manifest else refusal(file)
    assert f"{file}:{line}: " in message
    assert hint in message
