"""Reading task.toml, and what is said when it is wrong."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tasks.errors import TaskError
from tasks.fs.knobs import find_knobs
from tasks.spec import json_schema
from tasks.spec.load import bundled, find_task, load_task
from tasks.spec.task_toml import Spec
from tasks.spec.toml_errors import read_toml
from tasks.units import parse_duration, parse_size
from tests.support.toy import make_task


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": {"goal": "lower"}}, '[metric] goal is "lower"; write "maximize" or "minimize".'),
        ({"metric": {"goal": None, "gaol": "max"}}, '[metric] gaol is not a known key; did you mean "goal"?'),
        ({"editable": None, "editible": ["x"]}, 'editible is not a known key; did you mean "editable"?'),
        ({"timeout": "3s"}, "timeout is in the wrong place; move it under [run]."),
        ({"description": None}, "description is missing; add it."),
        ({"run": {"timeout": "soon"}}, '[run] timeout is "soon"; write a duration'),
        ({"run": {"memory": 512}}, "a bare number counts bytes"),
        ({"editable": ["solve.py"]}, 'editable matches no file under workspace/; did you mean "solve.sh"?'),
        ({"editable": ["../judge/*"]}, "stays inside the folder"),
        ({"judge": {"command": None}}, "[judge] needs exactly one way to judge"),
        ({"judge": {"cases": "x", "inputs": "y"}}, "has both cases and inputs"),
        ({"judge": {"command": None, "same_output": True}}, "same_output gives no score"),
        ({"metric": {"source": "wall_time", "noisy": False}}, "a clock is always noisy"),
        ({"limits": {"bytes": "small"}}, '[limits] bytes is "small"; write a bound'),
        ({"judge": {"accept": "lib.parse"}}, "its command alone decides what is right"),
        ({"judge": {"accept": [""]}}, "has an empty name"),
        ({"format": 2}, "upgrade Waggle"),
    ],
)
def test_a_wrong_key_is_named_with_its_cure(tmp_path, keys, message):
    with pytest.raises(TaskError) as raised:
        load_task(make_task(tmp_path, **keys))
    assert message in str(raised.value)


def test_bad_toml_is_named_by_its_line(tmp_path):
    with pytest.raises(TaskError, match="line 2"):
        load_task(make_task(tmp_path, {"task.toml": 'name = "x"\ndescription = unquoted\n'}))


def test_a_file_as_people_save_it_means_the_same(tmp_path):
    tidy = load_task(make_task(tmp_path, run={"timeout": 90, "memory": "1500MB"})).spec
    make_task(
        tmp_path, editable="./solve.sh", metric={"goal": "Maximise"}, run={"timeout": "1 min 30s", "memory": "1.5 gb"}
    )
    file = tmp_path / "task.toml"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    assert load_task(tmp_path).spec == tidy


def test_a_spec_survives_its_journey_as_json(tmp_path):
    spec = load_task(make_task(tmp_path, run={"timeout": "250ms", "readable": "data"}, limits={"m": "<= 2x"})).spec
    assert Spec.model_validate_json(spec.model_dump_json()) == spec
    assert spec.run.readable == (str(tmp_path / "data"),)


def test_a_link_stays_one_unless_only_it_is_editable_and_one_into_the_judge_is_refused(tmp_path):
    make_task(tmp_path, {"workspace/fixed": "fixed"}, editable=["*.sh"])
    (tmp_path / "workspace/edit.sh").symlink_to("fixed")
    (tmp_path / "workspace/alias").symlink_to("solve.sh")
    task = load_task(tmp_path)
    assert task.links == {"alias": "solve.sh"} and task.baseline["edit.sh"] == (b"fixed", False)
    (tmp_path / "workspace/leak").symlink_to("../judge/score.sh")
    with pytest.raises(TaskError, match="'leak' is a symbolic link"):
        load_task(tmp_path)


def test_a_misspelt_bundled_task_is_suggested():
    with pytest.raises(TaskError, match='did you mean "circles"'):
        find_task("circle")


def test_every_bundled_task_loads_and_has_knobs():
    assert list(bundled()) == ["circles", "harness", "kernel", "matmul", "tsp"]
    assert all(find_knobs(load_task(folder).baseline) for folder in bundled().values())


def test_units_are_read_as_written():
    assert [parse_duration(text) for text in (30, "30", "30s", "1 min", "1h30m", "250ms")] == [
        30,
        30,
        30,
        60,
        5400,
        0.25,
    ]
    assert [parse_size(text) for text in ("2GB", "1.5 GiB", 100)] == [2 * 10**9, 3 * 2**29, 100]


@pytest.mark.parametrize("text", ["0", "-5s", "1h30", "5 parsecs", "", "1,5s", "inf", True])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match="write a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ({"metric": {"name": ""}}, 5),
        ({"judge": {"timeout": "x"}}, 11),
        ({"run": {"command": None}}, 7),
        ({"name": ""}, 1),
    ],
)
def test_a_wrong_value_is_named_by_its_line(tmp_path, keys, line):
    with pytest.raises(TaskError, match=f"task.toml, line {line}: "):
        load_task(make_task(tmp_path, **keys))


def test_the_published_schema_is_current_and_agrees_with_the_reader(tmp_path):
    assert (Path(__file__).parents[3] / "docs/task.schema.json").read_text() == json_schema.as_text()
    validator = Draft202012Validator(json.loads(json_schema.as_text()))
    loose = {"editable": "./solve.sh", "metric": {"goal": "Max"}, "run": {"timeout": "1 min", "memory": "1.5 GiB"}}
    for folder in (*bundled().values(), make_task(tmp_path, **loose)):
        load_task(folder)
        validator.validate(read_toml(folder / "task.toml"))
    for keys in ({"metric": {"goal": "lower"}}, {"run": {"comand": "x"}}, {"name": None}):
        assert not validator.is_valid(read_toml(make_task(tmp_path, **keys) / "task.toml"))
