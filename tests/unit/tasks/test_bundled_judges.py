"""What holds for every bundled task: a sound baseline, and a judge that no output can crash."""

import os

import pytest

from tests.support.bundled_case import BundledCase

OUTPUT_FILES = {"circles": "circles.json", "kernel": "program.json", "matmul": "c.bin", "tsp": "tour.json"}


@pytest.fixture(scope="module", params=OUTPUT_FILES)
def case(request, tmp_path_factory):
    return BundledCase(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def output(case):
    path = case.output / OUTPUT_FILES[case.config["name"]]
    yield path
    if path.is_dir():
        path.rmdir()
    path.unlink(missing_ok=True)


def test_the_baseline_is_valid_and_repeats_its_output(case, output):
    assert "invalid" not in case.evaluate()
    first = output.read_bytes()
    case.evaluate()
    assert output.read_bytes() == first


@pytest.mark.parametrize(
    "make",
    [lambda path: None, os.mkdir, os.mkfifo, lambda path: path.symlink_to(__file__)],
    ids=["missing", "folder", "fifo", "link"],
)
def test_an_output_that_is_not_a_regular_file_is_invalid(case, output, make):
    make(output)
    assert "not a regular file" in case.judge()["invalid"]


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\xfe[]", b"[" * 50_000, b"9" * 50_000, b"[1e999999999]", b'{"score": 0}', b" " * 2_000_000],
    ids=["empty", "not UTF-8", "deep", "long number", "absurd exponent", "own score", "huge"],
)
def test_a_malformed_output_is_invalid_with_a_short_reason(case, output, content):
    assert 10 < len(case.judge_file(output.name, content)["invalid"]) < 300
