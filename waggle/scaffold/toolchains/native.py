"""Knows projects in C, C++ and their like, which are built with make, CMake or Meson."""

import re

from waggle.scaffold.toolchains.base import C_FAMILY, Project, Recipe

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def recipe(project: Project) -> Recipe | None:
    if not project.edits(*C_FAMILY, ".rs"):
        return None
    makefile, folder = next((name for name in _MAKEFILES if name in project.workspace), None), project.build_folder
    # Of a project with several build files, the timed program's path tells which one the user builds with.
    if makefile and not (folder and "build" in folder):
        return _make(project.text(makefile))
    folder = folder or "build"
    is_meson = "meson.build" in project.workspace
    if "CMakeLists.txt" in project.workspace and not (is_meson and (project.root / folder / "meson-info").is_dir()):
        has_tests = bool(re.search(r"enable_testing|CTest", project.text("CMakeLists.txt"), re.IGNORECASE))
        return Recipe(
            "CMake",
            ["cmake"],
            builds_the_edits=True,
            configure=f"cmake -B {folder} -DCMAKE_BUILD_TYPE=Release",
            build=f"cmake --build {folder} -j $(nproc)",
            check=f"cd {folder} && ctest --output-on-failure --no-tests=error" if has_tests else None,
        )
    if is_meson:
        files = [name for name in project.workspace if name.endswith("meson.build")]
        has_tests = any(re.search(r"\btest *\(", project.text(name)) for name in files)
        return Recipe(
            "Meson and Ninja",
            ["meson", "ninja"],
            builds_the_edits=True,
            configure=f"meson setup {folder} --buildtype=release",
            build=f"meson compile -C {folder}",
            check=f"meson test -C {folder} --print-errorlogs" if has_tests else None,
        )
    return _make(project.text(makefile)) if makefile else None


def _make(makefile: str) -> Recipe:
    target = re.search(r"^(?:[\w-]+ +)*?(check|test)(?: +[\w-]+)* *:(?!=)", makefile, re.MULTILINE)
    return Recipe("make", ["make"], builds_the_edits=True, build="make", check=f"make {target[1]}" if target else None)
