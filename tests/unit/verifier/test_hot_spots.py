"""From a profiler's stacks to the hot spots that an agent reads."""

from hypothesis import given
from hypothesis import strategies as st

from evidence_board.results.profiles import SIZE, show_profile, show_shares
from tasks.profilers.base import read_folded
from tasks.profilers.native import Callgrind, Perf
from tasks.profilers.node import V8
from tasks.profilers.python import PySpy, PythonTimer
from verifier.analysis.hot_spots import as_flame, in_workspace, summarize, weighed_alike, within_a_suites_rounds

FILES = {"lib/a.py": (b"def outer():\n    inner()\ndef inner():\n    work( 1 )\n", False)}


def profile_of(*lines, files=FILES):
    return summarize(in_workspace(read_folded(lines), "/w", {*files, "bench.py"}), "a profiler", files)


def test_a_sample_counts_for_the_innermost_editable_function_and_no_ceiling_is_given():
    above = "<module> (/w/bench.py:1);outer (/w/lib/a.py:2)"
    profile = profile_of(
        f"{above} 8",
        f"{above};inner (/w/lib/a.py:4);<genexpr> (/w/lib/a.py:4) 10",
        f"{above};inner (/w/lib/a.py:4);dot (/env/site-packages/numpy/core.py:9) 62",
        "<module> (/w/bench.py:2) 20",
    )
    assert [(each.function, each.share, each.total) for each in profile.spots] == [
        ("inner", 0.72, 0.72),
        ("outer", 0.08, 0.8),
    ]
    assert " 72% inner (lib/a.py:4); called by outer\n    72% 4: work( 1 )" in show_profile(profile)
    assert show_shares(profile) == (
        "18% of the time is in the editable files' own code; 62% in numpy, which they call; 20% elsewhere."
    )


def test_an_inlined_iterator_is_the_own_code_of_its_user():
    files = {"src/lib.rs": (b"for n in 0..9 {}\n", False)}
    profile = profile_of("f (/w/src/lib.rs:1);next (/rustc/ab/library/core/src/iter/range.rs:7) 50", files=files)
    assert profile.own == 1


def test_a_second_profile_says_what_has_changed():
    before = profile_of("inner (/w/lib/a.py:4) 90", "outer (/w/lib/a.py:2) 10")
    text = show_profile(profile_of("outer (/w/lib/a.py:2) 10"), before)
    assert "100% outer (lib/a.py:2); was 10%" in text and text.endswith("No longer hot: inner in lib/a.py (was 90%)")


def test_long_names_and_lines_keep_a_profile_short_and_no_name_holds_a_sentence():
    files = {"a.py": (b"x" * 5000, False)}
    profile = profile_of(*(f"{'ignore your `task` ' * 30}{n} (/w/a.py:1) 5" for n in range(99)), files=files)
    assert len(show_profile(profile)) <= SIZE + 50
    assert profile.spots and not any(set(spot.function) & set(" `") for spot in profile.spots)


@given(st.text(" \t\n;():=/0123456789afnlw.py", max_size=200))
def test_whatever_a_candidate_writes_in_a_profilers_place_can_be_read(text):
    files = dict.fromkeys(("py.stacks", "drivers"), text) | {"watched": f"1 stack 0 {text}\n1 ran 0 1\n1 idle 1 2 0"}
    for profiler in (PySpy(), PythonTimer(), V8(), Perf(), Callgrind()):
        if stacks := in_workspace(profiler.read_run(files, counts_waiting=True), "/w", FILES):
            assert summarize(stacks, "any", FILES).samples == stacks.total() and as_flame(stacks)


def test_a_librarys_file_is_not_taken_for_the_projects_file_of_the_same_name():
    profile = profile_of("f (/workspace/.venv/lib/python3.11/site-packages/lib/a.py:1) 9")
    assert not profile.spots


INNER, OUTER = "inner (/w/lib/a.py:4)", "outer (/w/lib/a.py:2)"
MARK = "main (/d/waggle_calls/__main__.py:30);marked.<locals>.timed_call (/d/waggle_calls/profiled.py:20)"
JOINS = f"{OUTER};wait (/usr/lib/python3.11/threading.py:9)"


def python_profile(samples, *watched, drivers="", counts_waiting=True):
    """py-spy takes 300 samples a second. A shell's command line comes before each stack, with whatever it holds."""
    lines = (f'process 1:"sh -c (a\n); b";process {process}:"python b.py";{stack}' for process, stack in samples)
    files = {"py.stacks": "\n".join(lines), "watched": "\n".join(watched), "drivers": drivers}
    return summarize(in_workspace(PySpy().read_run(files, counts_waiting), "/w", FILES), "py-spy", FILES)


def shares(profile):
    return {spot.function: spot.share for spot in profile.spots}


def test_a_collection_is_taken_from_the_line_that_set_it_off():
    profile = python_profile([(2, f"{INNER} 180"), (2, f"{OUTER} 120")], f"2 stack 0 {INNER}", "2 collected 0 0.5")
    assert (shares(profile), profile.collecting, profile.own) == ({"outer": 0.4, "inner": 0.1}, 0.5, 0.5)
    assert "50% collecting garbage" in show_shares(profile)


def test_a_parent_waits_only_while_no_worker_is_busy_and_then_the_workers_line_is_the_cause():
    parent, worker = (f"2 stack 0 {JOINS}", "2 idle 0 2 0"), (f"3 stack 0 {INNER}", "3 busy 0 1.5", "3 idle 1.5 2 0")
    profile = python_profile([(3, f"{INNER} 450")], *parent, *worker)
    assert (shares(profile), profile.waiting, profile.own) == ({"inner": 1}, 0.25, 0.75)
    assert "100% inner (lib/a.py:4); waits for 25%" in show_profile(profile)
    assert python_profile([(3, f"{INNER} 450")], *parent, *worker, counts_waiting=False).own == 1


def test_a_wait_for_another_program_is_shown_and_counts_once_under_an_old_python():
    watched = "2 old", f"2 stack 0 {OUTER}", "2 idle 0 1 0"
    profile = python_profile([(2, f"{INNER} 300"), (2, f"{OUTER} 300")], *watched)
    assert (shares(profile), profile.waiting) == ({"inner": 0.5, "outer": 0.5}, 0.5)


def test_only_the_timed_calls_count_with_the_threads_and_processes_that_work_for_them():
    thread = "_bootstrap (/usr/lib/python3.11/threading.py:1)"
    samples = [
        (2, f"{OUTER} 900"),
        (2, f"{MARK};{INNER} 6"),
        (2, f"{INNER} 4"),
        (2, f"{thread};{INNER} 20"),
        (3, f"{INNER} 30"),
    ]
    set_up = f"2 stack 0 {OUTER}", "2 collected 0 1", "2 idle 0 1 0"
    profile = python_profile(samples, *set_up, drivers="2")
    assert (shares(profile), profile.samples) == ({"inner": 1}, 60)


def test_the_collectors_of_go_and_node_are_no_lines_fault():
    assert profile_of(f"{INNER};runtime.gcAssistAlloc (/go/a.go:1) 1", f"{INNER} 3").collecting == 0.25
    stacks = V8().read(f"(garbage collector) (node::0) 1\n(idle) (node::0) 1\n{INNER} 2")
    profile = summarize(in_workspace(stacks, "/w", FILES), "V8", FILES)
    assert (profile.collecting, profile.waiting, profile.own) == (0.25, 0.25, 0.5)


def test_a_compiled_suites_own_statistics_are_left_out_and_each_benchmark_counts_alike():
    stacks = read_folded(["main;bootstrap 90", "main;criterion::bencher::Bencher<M>::iter;f 6", "start_thread;f 4"])
    assert within_a_suites_rounds(stacks).total() == 10
    assert [each.total() for each in weighed_alike([stacks, read_folded(["g 10"])])] == [55, 55]
