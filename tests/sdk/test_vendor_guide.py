"""docs/vendor-guide.md says what the sources say."""

import re
import textwrap

import pytest


@pytest.fixture(scope="module")
def guide(source_dir):
    return (source_dir / "docs" / "vendor-guide.md").read_text("utf-8")


def test_all_code_is_quoted_from_the_file_that_it_names(guide, source_dir):
    quotes = re.findall(r"^From `(\S+)`:\n\n```\w+\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    assert len(quotes) == len(re.findall(r"^```(?!sh$)\w+$", guide, re.MULTILINE))
    for name, quote in quotes:
        source = (source_dir / name).read_text("utf-8")
        assert any(textwrap.indent(quote, " " * depth) in source for depth in range(0, 9, 2)), (
            f"{name} no longer has:\n{quote}"
        )
    samples = {name.split("/")[1] for name, _ in quotes if re.match(r"samples/\w+/", name)}
    assert samples == {"custom_operator", "graph_compiler", "minimal", "npu", "opencl"}


def test_every_option_is_one_of_its_command(guide, opdock):
    commands = re.findall(r"(?:^|`)opdock ([a-z-]+)([^`\n]*)", guide, re.MULTILINE)
    assert commands
    for subcommand, rest in commands:
        known = re.findall(r"--[a-z]+", opdock(subcommand, "--help").stdout)
        assert set(re.findall(r"--[a-z]+", rest)) <= set(known), subcommand
