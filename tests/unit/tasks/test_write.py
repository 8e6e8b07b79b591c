"""Writing task.toml."""

import tomllib

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tasks.spec.task_toml import Judge, Metric, Run, Spec
from tasks.spec.write import as_toml

TEXTS = st.text("a'\"\\\n\r\t\x1b\x7f é#=", min_size=1, max_size=12).filter(str.strip)


def spec_with(text):
    return Spec(
        name="t",
        description=text,
        editable=["*.py"],
        metric=Metric(name="seconds", goal="minimize", source="wall_time"),
        run=Run(command=text, env={"A": text}, readable=[text], timeout=45),
        judge=Judge(same_output=True, tolerance=1e-9),
        limits={"peak_memory": "<= 1.05x"},
    )


@settings(derandomize=True, deadline=None, max_examples=100)
@given(TEXTS)
@example("a\n'''\nb'")
def test_any_text_is_read_back_as_it_was(text):
    assert Spec.model_validate(tomllib.loads(as_toml(spec_with(text)))) == spec_with(text)


def test_commands_need_no_escapes_and_defaults_are_left_out():
    assert "command = 'cat \"$A\"'\n" in as_toml(spec_with('cat "$A"'))
    assert "command = '''one\ntwo'''\n" in as_toml(spec_with("one\ntwo"))
    assert "memory =" not in as_toml(spec_with("x")).replace("peak_memory", "")
