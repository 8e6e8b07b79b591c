"""`waggle prove` blames a failing build on the side whose build it is."""

from tests.support.repository import git, repository
from tests.support.toy import write


def test_a_head_that_does_not_build_is_invalid_and_a_base_that_does_not_is_bad_input(waggle, tmp_path):
    waggle.cwd = project = repository(tmp_path / "lib", {"lib.sh": "echo 6\n"})
    flags = "--command", "sh built", "--build", "sh -n lib.sh && cp lib.sh built"
    write(project, {"lib.sh": "echo (\n"})
    assert waggle.json("prove", *flags, status=1)["outcome"] == "invalid"
    git(project, "commit", "-am", "broken")
    assert "the base fails" in waggle.refuses("prove", "HEAD..HEAD~1", *flags)
