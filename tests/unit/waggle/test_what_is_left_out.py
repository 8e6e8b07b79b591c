"""A workspace holds neither the user's credentials, nor the inputs that are held out."""

import pytest

from tasks.fs.stand_ins import links_of, regular_files, stand_ins
from tasks.sandbox.registry import NO_SANDBOX
from tasks.spec.load import load_task
from tests.support.repository import repository
from tests.support.toy import make_task, write
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.scaffold.inputs import read_inputs, with_inputs
from waggle.scaffold.project import draft_project
from waggle.scaffold.sources import read_sources

CODE = {"a.sh": "cat corpus/*\n"}
CREDENTIALS = [
    ".env.local", "web/.env.production", "prod.env", ".envrc", ".netrc", "web/.npmrc", ".pypirc", "deploy/id_ed25519",
    ".aws/config", "config/secrets.yml", "infra/prod.tfvars",
]  # fmt: skip


def key(letter):
    return "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format("PRIVATE KEY", letter * 64)


def inputs(folder):
    return {f"{folder}/{n}.txt": f"the words of input number {n}\n" for n in range(3)}


def draft(root, **options):
    options = ProjectOptions(command="sh a.sh", edit=("a.sh",), **options)
    return draft_project(root, root.parent / "task", options, NO_SANDBOX)


def test_credentials_that_no_commit_holds_are_left_out_and_named(tmp_path):
    shared = {".env.example": "KEY=\n", "tests/server.pem": key("A"), "test_tls.py": key("B"), ".env.test": "KEY=\n"}
    root = repository(tmp_path, {**CODE, **shared, ".gitignore": ".env.staging\n"})
    secret = {name: f"KEY={name}\n" for name in (*CREDENTIALS, ".env.test", "vault/staging")}
    secret |= {"notes": key("C"), "copy.txt": secret[".netrc"]}
    write(root, {**secret, "secrets.py": "import os\n", "test_tls.py": key("B") + "# edited\n"})
    (root / ".env.staging").symlink_to("vault/staging")
    notes = []
    kept = regular_files(read_sources(root, root / ".waggle", notes))
    assert set(kept) == {*CODE, ".env.example", "tests/server.pem", "test_tls.py", ".gitignore", "secrets.py"}
    assert all(name in notes[0] for name in secret)


def test_a_folder_that_is_an_input_loses_its_credentials(tmp_path):
    write(tmp_path, {f"{n}/{name}": f"{name} {n}" for n in range(3) for name in ("data", ".env.local")})
    assert set(read_inputs(sorted(tmp_path.iterdir()))) == {f"inputs/{n}/data" for n in range(3)}


@pytest.mark.parametrize("way", ["links", "linked folder", "folder elsewhere", "copies"])
def test_no_input_can_be_read_in_the_workspace(tmp_path, way):
    root = write(tmp_path / "project", {**CODE, **inputs("data")})
    if way == "links":
        (root / "corpus").mkdir()
        for n in range(3):
            (root / f"corpus/{n}.txt").symlink_to(f"../data/{n}.txt")
    elif way == "copies":
        write(root, inputs("corpus"))
    else:
        (root / "corpus").symlink_to("data" if way == "linked folder" else write(tmp_path, inputs("far")) / "far")
    made = draft(root, inputs="corpus/*")
    assert len(made.judge_files) == 3 and set(regular_files(made.workspace)) == set(CODE)
    is_linked = way == "linked folder"
    assert links_of(made.workspace) == ({"corpus": "data"} if is_linked else {})
    assert "data" in stand_ins(made.workspace, "folder") if is_linked else "data/0.txt" in " ".join(made.notes)


def test_a_file_that_is_only_by_chance_like_an_input_stays(tmp_path):
    common = {f"{folder}/LICENCE": "the same text in every case" for folder in (".", *(f"corpus/{n}" for n in "123"))}
    root = write(tmp_path / "project", {**CODE, **common, **{f"corpus/{n}/size": n for n in "123"}, "VERSION": "2"})
    assert set(draft(root, inputs="corpus/*").workspace) == {*CODE, "LICENCE", "VERSION"}


def test_inputs_that_agents_could_still_read_are_refused(tmp_path):
    root = write(tmp_path / "project", {**CODE, **inputs("corpus")})
    with pytest.raises(BadInput, match="through --readable"):
        draft(root, inputs="corpus/*", readable=(str(root / "corpus"),))
    write(root, {"corpus/2.txt": (root / "corpus/1.txt").read_bytes()})
    with pytest.raises(BadInput, match="repeat another"):
        draft(root, inputs="corpus/*")
    task = make_task(tmp_path / "t", inputs("judge/corpus") | inputs("workspace/samples"), judge={"inputs": "corpus/*"})
    with pytest.raises(BadInput, match=r"not held out.*samples/0\.txt"):
        with_inputs(load_task(task), task, None)


def test_a_variable_without_a_value_is_passed_on_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("FROM_THE_SHELL", "its value")
    root = write(tmp_path / "project", CODE)
    spec = draft(root, env=("FROM_THE_SHELL",)).spec
    assert spec.run.variables == {"FROM_THE_SHELL": "its value"} and "its value" not in spec.model_dump_json()
    with pytest.raises(BadInput, match="does not export"):
        draft(root, env=("NOT_IN_THE_SHELL",))
