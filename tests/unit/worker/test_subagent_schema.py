"""The schema that an agent gives its subagents is checked by the host, so it may not make the host fetch or spin."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from worker.runtime.workspace import ToolError
from worker.tools.subagents import _check

MAPS = st.sampled_from(["properties", "dependentSchemas", "dependencies", "$defs", "definitions"])
NAMES = MAPS | st.sampled_from(["pattern", "$ref", "x"])
NESTINGS = st.lists(st.tuples(MAPS, NAMES) | st.sampled_from([("not",), ("items",), ("allOf", 0)]), max_size=4)


def nested(schema, nestings):
    for key in (key for nesting in nestings for key in reversed(nesting)):
        schema = [schema] if key == 0 else {key: schema}
    return schema


@given(NESTINGS, st.sampled_from([{"$ref": "#"}, {"pattern": "a"}, {"patternProperties": {"a": {}}}]))
def test_an_unsafe_keyword_is_refused_wherever_it_is(nestings, unsafe):
    with pytest.raises(ToolError, match="none of"):
        _check(nested(unsafe, nestings))


@given(NESTINGS)
def test_a_property_may_have_the_name_of_such_a_keyword(nestings):
    assert _check(nested({"type": "string"}, nestings)) is None
