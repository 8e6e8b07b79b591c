"""Counting tests from what each runner prints."""

import pytest

from verifier.execution import runner_output

RULE = "-" * 70
CARGO = "test result: ok. {} passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
MAVEN = "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1"
PRINTED = {
    "pytest": ("===== 2 passed, 1 skipped, 1 xfailed, 3 warnings in 0.10s =====", 3),
    "pytest in colour": ("\x1b[32m\x1b[1m2 passed\x1b[0m, \x1b[33m1 skipped\x1b[0m\x1b[32m in 0.06s\x1b[0m", 2),
    "pytest -qq": ("..s                  [100%]", 2),
    "pytest skips all": ("s                    [100%]\n1 skipped, 2 deselected in 0.02s", 0),
    "pytest finds none": ("no tests ran in 0.03s", 0),
    "unittest": (f"..s\n{RULE}\nRan 3 tests in 0.000s\n\nOK (skipped=1)", 2),
    "unittest skips a class": (f"s.\n{RULE}\nRan 1 test in 0.000s\n\nOK (skipped=1)", 1),
    "unittest finds none": (f"{RULE}\nRan 0 tests in 0.000s\n\nOK", 0),
    "two runners": (f"1 passed in 0.01s\n.\n{RULE}\nRan 1 test in 0.000s\n\nOK", 2),
    "doctest -v": ("4 tests in 2 items.\n4 passed and 0 failed.\nTest passed.", 4),
    "cargo": (CARGO.format(2) + CARGO.format(0) + CARGO.format(1), 3),
    "go -v": ("--- PASS: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\n--- SKIP: TestS (0.00s)\nok  \tm/a\t0.03s", 1),
    "go": ("ok  \tm/a\t0.011s\n?   \tm/c\t[no test files]", None),
    "go finds none": ("ok  \tm/b\t0.007s [no tests to run]\n?   \tm/c\t[no test files]", 0),
    "ctest": ("1/2 Test #1: a .....   Passed    0.01 sec\n2/2 Test #2: b .....***Skipped   0.00 sec", 1),
    "ctest finds none": ("No tests were found!!!", 0),
    "meson": ("Ok:                 1   \nExpected Fail:      0   \nFail:               0   ", 1),
    "maven": (f"{MAVEN}, Time elapsed: 0.03 s - in ATest\n[INFO] Results:\n{MAVEN}", 2),
    "node": ("# tests 2\n# suites 0\n# pass 1\n# fail 0", 1),
    "node's spec reporter": ("\N{INFORMATION SOURCE} tests 2\n\N{INFORMATION SOURCE} pass 1", 1),
    "mocha": ("\n  2 passing (4ms)\n  1 pending", 2),
    "jest": ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total", 2),
    "vitest": (" Test Files  1 passed (1)\n      Tests  2 passed | 1 skipped (3)", 2),
    "a script": ("all 7 checks passed", None),
}


@pytest.mark.parametrize("runner", PRINTED)
def test_only_tests_that_ran_are_counted(runner):
    printed, count = PRINTED[runner]
    assert runner_output.tests_passed(printed) == count


def test_a_failure_is_picked_out_of_the_passes_of_go():
    printed = "=== RUN   TestA\n    a_test.go:4: wrong\n--- FAIL: TestA (0.00s)\n" + "--- PASS: TestB (0.00s)\n" * 99
    assert runner_output.failures_in(printed) == "    a_test.go:4: wrong\n--- FAIL: TestA (0.00s)"
