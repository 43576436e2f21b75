"""No block goes untried without a reason."""

import re

import pytest
from doc_kinds import BY_PHRASE, EXEMPT_BLOCKS, EXEMPT_COMMANDS, blocks_of, commands_of, kind_of
from doc_pages import BLOCKS, FENCE, PAGES, ROOT, Block


def test_every_block_is_tried_or_exempt():
    unknown = [str(block) for block in blocks_of(None)]
    assert unknown == [], "give each a language, or an entry in tests/docs/doc_kinds.py"


def test_no_fence_is_overlooked():
    assert [page for page, text in PAGES.items() if re.search("```|~~~", FENCE.sub("", text))] == []


@pytest.mark.parametrize(
    ("language", "text"), [("", "opdock ops"), ("json", "{}"), ("sh", "opdock ops && make")]
)
def test_a_new_sort_of_block_has_no_kind(language, text):
    assert kind_of(Block("README.md", 1, language, text, is_quoted=False)) is None


def test_every_entry_still_fits_something():
    for page, phrase in [*BY_PHRASE, *EXEMPT_BLOCKS]:
        assert sum(block.page == page and phrase in block.text for block in BLOCKS) == 1, phrase
    commands = [line for block in BLOCKS if block.language == "sh" for line in commands_of(block)]
    for pattern in EXEMPT_COMMANDS:
        assert any(re.search(pattern, command) for command in commands), pattern


def test_the_tests_that_stand_in_exist():
    reasons = " ".join([*EXEMPT_BLOCKS.values(), *EXEMPT_COMMANDS.values()])
    assert [name for name in re.findall(r"tests/\S+", reasons) if not (ROOT / name).exists()] == []
