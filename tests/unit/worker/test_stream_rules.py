"""Matching stream rules against a reply that comes in pieces."""

import json

from hypothesis import given
from hypothesis import strategies as st

from evidence_board.events import StreamRule
from worker.llm.stream_rules import WINDOW, RuleMatcher


@given(st.text('a\\"\né', max_size=8), st.lists(st.integers(1, 7), min_size=1), st.sampled_from([0, WINDOW]))
def test_a_rule_matches_however_the_arguments_are_escaped_and_chunked(wanted, sizes, lead):
    rule, written = StreamRule("<" + wanted.replace("\\", "\\\\") + ">", ""), json.dumps(f"{'x' * lead}<{wanted}>")
    matcher, start, tripped = RuleMatcher([StreamRule("^x", ""), rule]), 0, []
    while start < len(written):
        size = sizes[len(tripped) % len(sizes)]
        tripped.append(matcher.feed(0, written[start : start + size], is_json=True))
        start += size
    assert set(tripped) - {None} == {rule}
