"""Each tree in the manual is written out, and must read as the manual says."""

import re
from pathlib import PurePosixPath

import pytest

from tests.data.laying_out import in_brief, read, square, write
from tests.helpers import ROOT

PAGE = (ROOT / "docs/data.md").read_text("utf-8")
TREES = re.findall(r"```text\n(\w+)/\n(.*?)\nReads as: (.*?)\n```", PAGE, re.S)


def spelled_out(line):
    line = line.replace("pixel0,...,pixel783", ",".join(f"pixel{i}" for i in range(784)))
    return re.sub(r"(\d),\.\.\.,\1", lambda match: ",".join(match[1] * 784), line)


def files_of(tree):
    folders = []
    for branch, name, content in re.findall(r"^(.*── )(\S+) *(.*)", tree, re.M):
        folders[len(branch) // 4 - 1 :] = [name]
        path = str(PurePosixPath(*folders))
        if content:
            yield path, [spelled_out(line) for line in content.split(" / ")]
        elif not name.endswith("/"):
            yield path, square(1) if "mask" in name else None


@pytest.mark.parametrize(("root", "tree", "expected"), TREES, ids=[tree[0] for tree in TREES])
def test_a_tree_reads_as_documented(root, tree, expected):
    assert in_brief(read(write(dict(files_of(tree)), root))) == expected


def test_every_tree_is_found():
    assert len(TREES) == PAGE.count("```text")
