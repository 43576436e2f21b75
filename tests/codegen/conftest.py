"""Fixtures that run opdock-gen on documents which a test may change first."""

import json

import pytest


@pytest.fixture
def entry():
    return {
        "name": "acme::scale",
        "since": 1,
        "kind": "standalone",
        "doc": "x · factor, déjà 乘.",
        "dtypes": ["float"],
        "args": [{"name": "x", "type": "tensor"}],
        "rule": "elementwise",
    }


@pytest.fixture
def store(tmp_path):
    """Writes bytes, a whole document, or a schema file of a list of entries."""

    def write(name, content):
        if isinstance(content, list):
            content = {"version": 1, "operators": content}
        if not isinstance(content, bytes):
            content = json.dumps(content, indent=2, ensure_ascii=False).encode()
        path = tmp_path / "schémas et manifestes" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "généré ici"


@pytest.fixture
def generator(opdock, build_dir, out):
    """Generates the operators or, given a manifest, the kernel table. Gives the process."""

    def run(*schemas, manifest=None, status=0):
        mode = ["kernels", "--manifest", manifest] if manifest else ["operators"]
        program = build_dir / "bin" / "opdock-gen"
        return opdock(*mode, "--out", out, *schemas, program=program, status=status)

    return run


@pytest.fixture
def generated(generator, out):
    """Gives the text of every file in the output folder after a run."""

    def run(*schemas, **options):
        generator(*schemas, **options)
        files = (file for file in out.rglob("*") if file.is_file())
        return {file.relative_to(out).as_posix(): file.read_bytes().decode() for file in files}

    return run


@pytest.fixture
def refusal(generator, out):
    """Gives the one line with which a run fails, having written nothing."""

    def run(*schemas, **options):
        (message,) = generator(*schemas, status=1, **options).stderr.splitlines()
        assert not out.exists()
        return message

    return run
