"""What an altered input has in common with its original, and what not."""

import json

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.drivers.waggle_behaviour.altered_values import Alterer

SEEDS = st.integers(0, 2**63)


@given(SEEDS, st.binary() | st.text().map(str.encode), st.sampled_from(["words", "gaps", "numbers", "order"]))
def test_a_file_keeps_its_size(seed, content, way):
    assert len(Alterer(seed, way).data(content)) == len(content)


@given(SEEDS, st.lists(st.integers()))
def test_numbers_keep_their_order_and_repeat_where_they_did(seed, numbers):
    altered = Alterer(seed, "words").value(sorted(numbers))
    assert altered == sorted(altered) and len(set(altered)) == len(set(numbers))


def test_a_size_moves_a_little_and_by_the_secret():
    sizes = {Alterer(seed, "words").value(1_500_000) for seed in range(20)}
    assert len(sizes) == 20 and min(sizes) > 1_520_000 and max(sizes) < 1_600_000


def test_a_word_is_altered_alike_wherever_it_stands():
    text, (word, table) = Alterer(1, "words").value(["a needle, a needle", ("needle", {"needle": 1})])
    assert word != "needle" and text == f"a {word}, a {word}" and table == {word: 1}


def test_the_words_that_the_code_names_and_escapes_stay():
    record = {"name": "Ada\nuv é", "born": 1815, "known": True}
    altered = json.loads(Alterer(1, "words", ["name", "born", "known", "true"]).data(json.dumps(record).encode()))
    assert altered.keys() == record.keys() and altered["known"] is True and altered["name"].endswith(" é")
    assert altered["name"] != record["name"] and altered["born"] != record["born"]


def test_sorted_words_and_lines_stay_sorted():
    words = sorted(first + second for first in "abcxyz" for second in "mno")
    altered = Alterer(1, "words").value(words)
    assert altered != words and altered == sorted(altered)
    assert Alterer(1, "words").value("\n".join([*words, ""])).split() == altered


@pytest.mark.parametrize("kind", [list, tuple, numpy.array])
def test_small_numbers_change_their_places(kind):
    digits = [3, 1, 4, 1, 5, 9, 2, 6]
    altered = list(Alterer(1, "words").value(kind(digits)))
    assert altered != digits and sorted(altered) == sorted(digits)


def test_paths_flags_and_objects_are_left_alone(tmp_path):
    for value in (str(tmp_path), str(tmp_path / "result"), True, None, 3, object(), (1, 2)):
        assert Alterer(1, "words").value(value) is value
