import json

import pytest
from pydantic import ValidationError

from worker.tools.editing import Edit, Write

EDITS = [{"old": "[1]", "new": "{}"}]


@pytest.mark.parametrize("edits", [json.dumps(EDITS), [json.dumps(EDITS[0])]])
def test_a_list_or_an_object_may_come_as_a_string(edits):
    assert Edit.model_validate_json(json.dumps({"path": "a", "edits": edits})) == Edit(path="a", edits=EDITS)


def test_text_that_looks_like_json_stays_text():
    assert Write.model_validate_json(json.dumps({"path": "[1]", "content": '{"a": 1}'})).content == '{"a": 1}'


@pytest.mark.parametrize("edits", ["[{", "[" * 10_000, "none"])
def test_a_string_that_is_no_list_is_a_fault_of_that_argument(edits):
    with pytest.raises(ValidationError, match="edits"):
        Edit.model_validate_json(json.dumps({"path": "a", "edits": edits}))
