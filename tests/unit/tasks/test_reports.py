"""Reading the times that benchmark tools print and write."""

import json

import pytest

from tasks.measure.reports import Unreadable, read


def seconds(kind, printed="", **written):
    files = {name: json.dumps(content).encode() for name, content in written.items()}
    return {name: each.seconds for name, each in read(kind, printed, files).times.items()}


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("Benchmark Result: 512.50 usec/dump\n", {"Benchmark Result": 512.5e-6}),
        ("parse   1,250.0 ms\r\nsize 1000: 3e-2s\r\n", {"parse": 1.25, "size 1000": 0.03}),
        ("5 loops, best of 5: 42 msec per loop", {"best of 5": 0.042}),
        ("sum: Mean +- std dev: 12.0 µs +- 0.4 µs", {"sum: Mean +- std dev": 12e-6}),
        ("load: min 1 ms, max 3 ms", {"load: min": 0.001, "load: min, max": 0.003}),
        ("lex | Wait\b\b\b\b 1.5 s", {"lex": 1.5}),
        ("2.5 seconds to sort\n", {"to sort": 2.5}),
        ("run: 1 s\nrun: 3 s\n", {"run": 2}),
        ("regex x 4,000 ops/sec ±0.8% (91 runs sampled)", {"regex x": 1 / 4000}),
        ('starting\n{"n": 1000, "parse": 0.5, "io": {"read": 0.25}}\n', {"parse": 0.5, "io.read": 0.25}),
        ("3 sets of 10 strings in utf8s, 5 msgs", {}),
    ],
)
def test_times_are_found_as_scripts_print_them(printed, expected):
    assert seconds("printed", printed) == pytest.approx(expected)


def test_what_is_not_a_time_is_left_to_compare_and_a_pattern_picks_others():
    report = read(r"(?P<name>\w+) +\| (?P<time>[\d.]+)", "name | ms\nparse | 2.5\ntotal = 17\n", {})
    assert (report.times["parse"].seconds, report.rest) == (2.5, "name | ms\ntotal = 17\n")


@pytest.mark.parametrize("printed", ["parse: 0.00 s", '{"ops_per_second": 1.5}', '{"parse": NaN}', '{"parse": -1.0}'])
def test_a_time_that_is_none_or_may_be_a_rate_is_refused(printed):
    with pytest.raises(Unreadable):
        read("printed", printed, {})


def test_go_benchmarks_of_every_package_are_found_though_they_print():
    printed = (
        "pkg: ex/lex\nBenchmarkA/n=1-2   \t 100\t  25.5 ns/op\t 8 B/op\nPASS\nok  \tex/lex\t0.1s\n"
        "helloBenchmarkB-2 \t 1\t 9 ns/op\n"
        "pkg: ex/parse\nnoise\nBenchmarkB-2 \tnoise\nnoise\n      30\t 4000 ns/op\n"
    )
    expected = {"ex/lex BenchmarkA/n=1-2": 25.5e-9, "ex/lex BenchmarkB-2": 9e-9, "ex/parse BenchmarkB-2": 4e-6}
    assert seconds("go", printed) == pytest.approx(expected)


def test_a_google_benchmark_that_reports_only_aggregates_is_found():
    def run(name, time, **more):
        return {"run_name": name, "real_time": time, "time_unit": "us", "iterations": 3, **more}

    runs = [run("a", 2), run("b", 5, aggregate_name="mean"), run("b", 0, aggregate_name="stddev")]
    assert seconds("google_benchmark", **{"report.json": {"benchmarks": runs}}) == pytest.approx({"a": 2e-6, "b": 5e-6})


@pytest.mark.parametrize(("times", "iterations"), [([0], [1]), ([1e8], [0]), (["a"], [1]), (None, None)])
def test_criterion_gives_the_time_of_an_iteration_and_an_impossible_report_is_refused(times, iterations):
    def report(times, iterations):
        return {"x/new/benchmark.json": {"full_id": "a/b"}, "x/new/sample.json": {"times": times, "iters": iterations}}

    assert seconds("criterion", **report([1e8, 3e8], [10, 30])) == {"a/b": 0.01}
    with pytest.raises(Unreadable):
        seconds("criterion", **report(times, iterations))
