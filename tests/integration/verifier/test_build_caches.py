"""The versions of a project share what their compilers have cached, and nothing that could stand in for their code."""

import os
import shutil
from pathlib import Path

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tasks.spec.load import load_task
from tests.support.command import tool
from tests.support.toy import make_task, write
from verifier.api import sharing_build_caches, try_out

pytestmark = pytest.mark.anyio


async def printed(folder, files, **run):
    files = {f"workspace/{name}": text for name, text in files.items()}
    task = make_task(folder, files, judge={"command": "echo '{\"score\": 1}'"}, run=run)
    return (await try_out(load_task(task), NO_SANDBOX)).printed.split()


async def cached(folder, name, files=None):
    setup = f"mkdir -p .go-cache other && touch .go-cache/{name} other/{name}"
    return await printed(folder / name, {name: "", **(files or {})}, setup=setup, command="ls .go-cache; ls other")


async def test_only_the_first_version_fills_the_caches_and_only_within_the_block(tmp_path):
    with sharing_build_caches():
        found = [await cached(tmp_path, name) for name in "abc"]
    assert [*found, await cached(tmp_path, "d")] == [["a", "a"], ["a", "b", "b"], ["a", "c", "c"], ["d", "d"]]


async def test_each_set_up_of_the_first_version_adds_to_them(tmp_path):
    with sharing_build_caches():
        await cached(tmp_path, "a")
        await printed(tmp_path / "a", {}, setup="touch .go-cache/tests", command="true")
        assert await cached(tmp_path, "b") == ["a", "b", "tests", "b"]


@pytest.mark.parametrize("files", [{"vendor/x/.cargo-checksum.json": "{}"}, {"x.go": 'import "C"'}])
async def test_a_version_whose_changes_a_cache_could_miss_gets_none(tmp_path, files):
    with sharing_build_caches():
        await cached(tmp_path, "a", files)
        assert await cached(tmp_path, "b", files) == ["b", "b"]


async def test_a_cache_that_is_a_link_is_not_followed(tmp_path):
    outside = write(tmp_path / "outside", {"decoy": ""})
    with sharing_build_caches():
        await printed(tmp_path / "a", {}, setup=f"ln -s {outside} .go-cache", command="true")
        assert await cached(tmp_path, "b") == ["b", "b"]


@pytest.mark.slow
async def test_cargo_compiles_the_new_code_and_leaves_no_program_of_the_old(tmp_path):
    tool("cargo")
    env = {
        name: os.environ.get(name, str(Path.home() / f".{name[:-5].lower()}")) for name in ("CARGO_HOME", "RUSTUP_HOME")
    }
    env["PATH"] = f"{Path(shutil.which('cargo')).parent}:$PATH"
    run = {"setup": "cargo build -q", "env": env}
    package = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n'}
    says = 'fn main() {{ println!("{}") }}'.format
    command = "target/debug/a; ls target/debug target/debug/deps | grep -o -e '^gone$' -e '^gone-' | uniq"
    with sharing_build_caches():
        old = package | {"src/main.rs": says("old"), "src/bin/gone.rs": says("")}
        assert await printed(tmp_path / "old", old, command=command, **run) == ["old", "gone", "gone-"]
        new = package | {"src/main.rs": says("new")}
        assert await printed(tmp_path / "new", new, command=command, **run) == ["new", "gone-"]
