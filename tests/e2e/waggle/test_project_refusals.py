"""What `prove` and `init` refuse about a project's build and its editable files."""

import subprocess
import sys

from tasks.spec.load import load_task
from tests.support.repository import git, repository
from tests.support.toy import write


def test_a_head_that_does_not_build_is_invalid_and_a_base_that_does_not_is_bad_input(waggle, tmp_path):
    waggle.cwd = project = repository(tmp_path / "lib", {"lib.sh": "echo 6\n"})
    flags = "--command", "sh built", "--build", "sh -n lib.sh && cp lib.sh built"
    write(project, {"lib.sh": "echo (\n"})
    assert waggle.json("prove", *flags, status=1)["outcome"] == "invalid"
    git(project, "commit", "-am", "broken")
    assert "the base fails" in waggle.refuses("prove", "HEAD..HEAD~1", *flags)


def test_a_glob_of_init_gives_agents_no_test(waggle, tmp_path):
    files = {"lib.sh": "echo 6\n", "test_lib.sh": "[ $(sh lib.sh) = 6 ]\n"}
    flags = "--edit", "*.sh", "--command", "sh lib.sh", "--check", "sh test_lib.sh"
    waggle("init", "task", "--from", repository(tmp_path / "lib", files), *flags)
    assert list(load_task(tmp_path / "task").baseline) == ["lib.sh"]


def test_an_extension_that_cannot_be_built_is_refused(waggle, tmp_path):
    files = {"lib.py": "", "bench.py": "import lib", "setup.py": "setup(ext_modules=[])"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    waggle.cwd = repository(tmp_path / "lib", files)
    assert "no setuptools" in waggle.refuses(
        "prove", "--command", "python bench.py", "--python", tmp_path / "bare/bin/python"
    )
