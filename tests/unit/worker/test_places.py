"""Which code is read for all, and where an edit is."""

from evidence_board import events as ev
from worker.agents.hot_code import hot_code, workload
from worker.tools.overlaps import lines_touched

FILLER = "".join(f"def other{number}():\n    return {number}\n\n" for number in range(300))
LONG = (
    FILLER
    + "class A:\n    def parse(self):\n        x = 1\n\n        return parse(x)\n\n    def next(self):\n"
    + FILLER
)


def shown(files, size, *spots):
    spots = tuple(
        ev.HotSpot(function=name, path=path, share=0.3, total=0.3, lines=(ev.HotLine(line, 0.1, ""),))
        for name, path, line in spots
    )
    found = hot_code(ev.Profile(profiler="", spots=spots), {n: (t.encode(), False) for n, t in files.items()}, size)
    return ["".join(files[path].splitlines(keepends=True)[lines.start : lines.stop]) for path, lines in found]


def test_of_a_long_file_the_hot_function_is_read_and_a_short_one_is_read_whole():
    long, short = shown({"a.py": LONG, "b.c": "int f() {\n}\n"}, 1000, ("A.parse", "a.py", 905), ("f", "b.c", 1))
    assert long.startswith("    def parse(self)") and long.endswith("def next(self):\n") and short == "int f() {\n}\n"


def test_what_does_not_fit_or_is_not_there_is_left_out():
    spots = ("parse", "a.py", 905), ("f", "gone.c", 1), ("g", "a.py", 10**6), ("f", "b.c", 1)
    assert shown({"a.py": LONG, "b.c": "int f;\n"}, 20, *spots) == ["int f;\n"]


def test_an_edit_has_the_baselines_line_numbers_whatever_has_changed_above_it():
    original = b"".join(b"line %d\n" % number for number in range(1, 41))
    before = b"new\n" * 25 + original.replace(b"line 3\n", b"")
    after = before.replace(b"line 20\nline 21\n", b"other\n").replace(b"line 30\n", b"line 30\nmore\n")
    assert lines_touched("a", original, before, after) == [ev.Lines("a", 20, 21), ev.Lines("a", 31, 31)]


def test_the_workload_is_the_short_text_that_the_command_names():
    files = {"bench.py": (b"a\nb\n", False), "data": (b"\0", False), "long.txt": (LONG.encode(), False)}
    assert workload("exec bash -c 'python ./bench.py data long.txt'", files) == [("bench.py", range(2))]
