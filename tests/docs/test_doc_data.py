"""The files that the pages show are accepted by what reads them."""

import json
import re

import tomllib
from doc_kinds import blocks_of


def text_of(kind):
    [block] = blocks_of(kind)
    return block.text


def test_the_schema_declares_its_operator(generator, tmp_path):
    (tmp_path / "family.json").write_text(text_of("schema"))
    generator("operators", "--out", tmp_path / "out", tmp_path / "family.json")
    assert "od_softmax_into" in next(tmp_path.rglob("operators.h")).read_text()


def test_the_forms_fit_conv(generator, source_dir, tmp_path):
    family = json.loads((source_dir / "ops" / "schemas" / "window.json").read_text("utf-8"))
    [conv] = [entry for entry in family["operators"] if entry["name"] == "conv"]
    family["operators"] = [conv | json.loads("{" + text_of("forms") + "}")]
    (tmp_path / "family.json").write_text(json.dumps(family))
    generator("operators", "--out", tmp_path / "out", tmp_path / "family.json")
    assert "od_conv_into" in next(tmp_path.rglob("operators.h")).read_text()


def test_the_manifest_gives_the_declarations_that_are_shown(generator, source_dir, tmp_path):
    (tmp_path / "kernels.json").write_text(text_of("manifest"))
    schemas = sorted((source_dir / "ops" / "schemas").glob("*.json"))
    generator("kernels", "--manifest", tmp_path / "kernels.json", "--out", tmp_path, *schemas)
    written = " ".join("".join(path.read_text() for path in tmp_path.glob("kernels/*")).split())
    shown = re.findall(r"\w[^;{}]*[;{]", " ".join(text_of("declarations").split()))
    assert len(shown) > 1
    assert [declaration for declaration in shown if declaration not in written] == []


def test_the_kit_reads_the_known_failures(opdock, tmp_path):
    (tmp_path / "known.json").write_text(text_of("known failures"))
    line = ["conform", "--device", "reference", "--case", "mul/f32/kernel/pairs"]
    assert "now passes" in opdock(*line, "--expect", tmp_path / "known.json").stdout


def test_the_hipify_table_is_an_excerpt_of_a_real_one(source_dir):
    # The tool reads only the tables that are built into it.
    shown = json.loads(text_of("hipify table"))
    real = json.loads((source_dir / "codegen/hipify/tables/warp.json").read_text("utf-8"))
    excerpt = real | {
        "mappings": {name: real["mappings"].get(name) for name in shown["mappings"]},
        "unmapped": [name for name in shown["unmapped"] if name in real["unmapped"]],
    }
    assert shown == excerpt


def test_new_backend_writes_the_entry_point(opdock, tmp_path):
    opdock("new-backend", "npu", "--dir", tmp_path)
    written = tomllib.loads((tmp_path / "pyproject.toml").read_text("utf-8"))["project"]
    assert tomllib.loads(text_of("entry point")) == {
        "project": {"entry-points": written["entry-points"]}
    }
