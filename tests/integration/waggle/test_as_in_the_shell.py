"""What works in the user's shell works in the workspace: ignored files, outside scripts, linters and toolchains."""

import base64
import json
import sys

import pytest

from tasks.fs.source_maps import sources_behind
from tests.support.command import tool
from tests.support.repository import git, repository
from tests.support.toy import snapshot, write
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.git import find_commit
from waggle.scaffold.credentials import may_be_secret
from waggle.scaffold.project import draft_project
from waggle.scaffold.toolchains import go
from waggle.scaffold.toolchains.base import Project
from waggle.scaffold.toolchains.registry import find_recipe
from waggle.scaffold.trial import TrialFailed, profile_of, trial


@pytest.fixture
def drafted(tmp_path, sandbox):
    def draft(files, ignored=None, **options):
        ignored = ignored or {}
        root = write(repository(tmp_path / "project", files | {".gitignore": "\n".join(ignored)}), ignored)
        git(root, "tag", "v1.2.3")
        usual = {"check": "", "python": sys.executable, "command": "python run.py", "edit": ("lib*",)}
        return draft_project(root, root / ".waggle", ProjectOptions(**usual | options), sandbox)

    return draft


def test_the_ignored_files_that_are_opened_are_brought_and_listed_but_not_editable(drafted, sandbox, monkeypatch):
    monkeypatch.setattr("waggle.scaffold.project.narrow_to_hot_files", lambda draft, sandbox: draft)
    files = {"lib/__init__.py": "from lib.stamp import N  # not unused", "run.py": "import lib\nprint(lib.N)"}
    draft = drafted(files, {"lib/stamp.py": "N = 7", "lib/unused.py": "", "notes.txt": ""}, edit=())
    assert draft.brought == ("lib/stamp.py",) and "lib/stamp.py" in draft.about_ignored_files[0]
    assert list(draft.editable_files) == ["lib/__init__.py"] and trial(draft, sandbox).printed == "7\n"


def test_a_function_gets_the_ignored_files_that_it_imports(drafted):
    files = {"lib.py": "import time, about\ndef work(n):\n    time.sleep(0.02)\n    return n\nmake = int"}
    draft = drafted(files, {"about.py": ""}, command=None, call="lib:work", make_input="lib:make")
    assert draft.brought == ("about.py",)


def test_no_secret_is_even_offered(drafted, monkeypatch):
    ignored = {
        ".env.test": "A=1",
        "id_rsa": "decoy",
        "api_key.txt": "decoy",
        "settings.py": "DB_PASSWORD = 'decoy'",
        "database.yml": "url: postgres://me:decoy@db/x",
        "deploy.ini": "DB_PASS=decoy",
        "maps.json": '{"key": "decoy"}',
        "services.py": "WEATHER = 'd3c0y4a7b9e1f2c8d5a6b0e3'",
        "harmless.txt": "1",
    }
    monkeypatch.setattr("waggle.scaffold.ignored.needed_files", offer_all)
    assert drafted({"lib.py": f"NAMES = {list(ignored)}"}, ignored).brought == ("harmless.txt",)


def test_a_commit_in_a_version_file_is_no_secret_but_a_key_that_looks_like_one_is(tmp_path):
    root = repository(tmp_path / "project", {"lib.py": ""})
    commit = find_commit("HEAD", root)
    files = {"about.py": f"COMMIT = '{commit}'\nsorted([], key=len)\n", "other.py": f"COMMIT = '{'1a' * 20}'\n"}
    assert may_be_secret(write(root, files), snapshot(files)) == {"other.py"}


async def offer_all(task, offered, sandbox):
    return list(offered)


def test_what_the_baseline_makes_itself_is_not_brought(drafted):
    command = "cat made.txt; [ -e cache.txt ] || echo 1 > cache.txt; cat cache.txt"
    stale = {"made.txt": "stale", "cache.txt": "stale"}
    assert drafted({"lib.sh": ""}, stale, command=command, build="[ -e made.txt ] || echo > made.txt").brought == ()


def test_setuptools_scm_gets_the_latest_tags_version_and_no_history(drafted):
    draft = drafted({"lib.py": "", "pyproject.toml": "[tool.setuptools_scm]\n"})
    assert draft.run.env["SETUPTOOLS_SCM_PRETEND_VERSION"] == "1.2.3"
    assert not any(".git/" in name for name in (*draft.workspace, *draft.run.readable))


def test_an_outside_script_is_readable_alone_and_an_inside_one_is_the_copy(drafted, sandbox, tmp_path, monkeypatch):
    write(tmp_path / "my home", {"time.sh": "echo outside", "private.txt": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    draft = drafted({"lib.sh": "echo inside"}, command=f"sh ~/time.sh; sh '{tmp_path}/project/lib.sh'")
    assert draft.run.readable == (str(tmp_path / "my home/time.sh"),)
    assert trial(draft, sandbox).printed == "outside\ninside\n"


@pytest.mark.parametrize(
    "ending",
    [
        "print(1); raise ValueError",
        "import sys; sys.stderr = sys.stdout; raise ValueError",
        "print('starting'); exit('there is no data')",
        "exit(1)",
        "print(1, flush=True); import os; os.abort()",
        "print(1); exit(127)",
    ],
)
def test_a_baseline_that_crashes_or_prints_nothing_is_refused(drafted, sandbox, ending):
    with pytest.raises(TrialFailed, match=r"exited with status|killed by signal"):
        trial(drafted({"lib.py": "", "run.py": ending}), sandbox)


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new", "said"), [(1, 1, "proved faster"), (1, 0, "exit status 1"), (0, 1, "status 1")])
def test_a_linters_exit_status_must_stay_the_same(waggle, tmp_path, old, new, said):
    library = "import time\ndef lint():\n    time.sleep({})\n    print('2 findings')\n    return {}\n"
    files = {"lib.py": library.format(0.3, old), "run.py": "import lib\nexit(lib.lint())\n"}
    waggle.cwd = write(repository(tmp_path / "project", files), {"lib.py": library.format(0, new)})
    printed = waggle("prove", "--command", "python run.py", status=int(old != new)).stdout
    assert said in printed and (old != new or "exits with status 1" in printed)


def test_an_old_python_is_refused_with_the_version_that_is_needed(drafted, monkeypatch):
    async def answer(run, sandbox):
        return ["3.8.18"]

    monkeypatch.setattr("waggle.scaffold.users_python._answer", answer)
    with pytest.raises(BadInput, match=r"is Python 3\.8\.18, and a project needs 3\.9 or later; .* --python"):
        drafted({"lib.py": ""})


def test_go_gets_the_toolchain_of_go_mod_if_it_was_fetched(tmp_path, monkeypatch):
    fetched = tmp_path / "mod/golang.org/toolchain@v0.0.1-go1.23.4.linux-amd64"
    write(tmp_path, {"bin/go": f"#!/bin/sh\nprintf '/usr/local/go\\n{tmp_path}/mod\\ngo1.22.0\\n'\n"})
    for program in (tmp_path / "bin/go", write(fetched, {"bin/go": ""}) / "bin/go"):
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    monkeypatch.delenv("GOTOOLCHAIN", raising=False)

    def project(text):
        return Project(tmp_path, {"go.mod": (text.encode(), False)}, ["a.go"], "go run .", "go run .", None)

    env = find_recipe(project("go 1.21\ntoolchain go1.23.4\n"), (), True).env
    assert env["GOROOT"] == str(fetched) and env["PATH"].startswith(f"{fetched}/bin:")
    assert go.recipe(project("go 1.22\n")).env["GOROOT"] == "/usr/local/go"
    assert "asks for go1.24.0, but is built with go1.22.0" in go.recipe(project("go 1.24\n")).notes[0]


def test_source_maps_lead_from_built_files_to_their_sources_and_never_out_of_the_workspace(tmp_path):
    inline = base64.b64encode(b'{"sources": ["b.ts"], "sourceRoot": "../src"}').decode()
    files = {
        "dist/a.js": "//# sourceMappingURL=a.js.map",
        "dist/a.js.map": '{"sources": ["../src/a.ts"]}',
        "dist/b.js": f"//# sourceMappingURL=data:application/json;base64,{inline}",
        "dist/c.js": "//# sourceMappingURL=../../outside.map",
        "dist/d.js": "//# sourceMappingURL=a.js",
    }
    write(tmp_path, {"outside.map": '{"sources": ["work/src/c.ts"]}'})
    assert sources_behind(write(tmp_path / "work", files), files) == {"src/a.ts", "src/b.ts"}


SPIN = "exports.spin = () => {\n  let s = 0;\n  for (let i = 0; i < 3e8; i++) s += i % 7;\n  return s;\n};\n"
MAP = {"version": 3, "sources": ["../src/NAME.ts"], "names": [], "mappings": ";AAAA" + ";AACA" * 4}
TYPESCRIPT = {
    "package.json": '{"scripts": {"build": "sh compile.sh"}}',
    "compile.sh": "mkdir -p dist; for name in lib cold; do\n"
    "{ echo; cat src/$name.ts; echo //# sourceMappingURL=$name.map; } > dist/$name.js\n"
    f"echo '{json.dumps(MAP)}'"
    " | sed s/NAME/$name/ > dist/$name.map; done\n",
    "src/lib.ts": SPIN,
    "src/cold.ts": "",
    "bench.js": "console.log(require('./dist/lib.js').spin());\n",
}
"""Its compiler only moves each line down by one."""


@pytest.mark.slow
def test_a_profile_names_the_typescript(drafted, sandbox):
    tool("node")
    (spot, *_) = profile_of(drafted(TYPESCRIPT, command="node bench.js", edit=("src",)), sandbox).profile.spots
    assert spot.path == "src/lib.ts" and "for (" in spot.lines[0].source


@pytest.mark.slow
def test_changed_typescript_that_never_ran_is_named(waggle, tmp_path):
    tool("node")
    changes = {"src/lib.ts": f"{SPIN}// A remark.\n", "src/cold.ts": "// Another.\n"}
    waggle.cwd = write(repository(tmp_path / "project", TYPESCRIPT), changes)
    notes = waggle.json("prove", "--command", "node bench.js", "--time", "1s")["notes"]
    assert "The benchmark never ran these changed files: src/cold.ts." in notes
