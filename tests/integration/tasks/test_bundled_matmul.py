"""The matmul judge notices any wrong entry, and says which it is."""

from array import array

import pytest

from tests.support.bundled_case import BundledCase


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return BundledCase("matmul", tmp_path_factory.mktemp("matmul"))


@pytest.fixture(scope="module")
def product(case):
    assert case.evaluate() == {}
    return (case.output / "c.bin").read_bytes()


@pytest.mark.parametrize(("row", "column", "bit"), [(0, 0, 0), (3, 200, 31), (511, 511, 0)])
def test_one_wrong_bit_is_invalid(case, product, row, column, bit):
    entries = array("I", product)
    entries[row * 512 + column] ^= 1 << bit
    assert case.judge_file("c.bin", entries.tobytes())["invalid"].startswith(f"c[{row}][{column}] is ")


def test_all_zeros_is_invalid(case, product):
    assert "is 0, and should be" in case.judge_file("c.bin", bytes(len(product)))["invalid"]


def test_the_product_for_another_case_is_invalid(product, tmp_path):
    assert "should be" in BundledCase("matmul", tmp_path, seed=1).judge_file("c.bin", product)["invalid"]
