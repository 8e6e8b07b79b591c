"""The kernel task's machine does what MACHINE.md says, and its judge holds programs to it."""

import json
import runpy

import pytest

from tests.support.bundled_case import BUNDLED, BundledCase

KERNEL = BUNDLED / "kernel"
MACHINE = runpy.run_path(str(KERNEL / "judge/machine.py"))


@pytest.fixture
def case(tmp_path):
    return BundledCase("kernel", tmp_path)


def simulate(program):
    """Returns the cycles, the registers and the memory, in which each word starts as its own address."""
    machine = MACHINE["Machine"](list(range(MACHINE["MEMORY_WORDS"])))
    return machine.run(MACHINE["parse_program"](program)).cycles, machine.registers, machine.memory


@pytest.mark.parametrize("name", ["machine.py", "median.py"])
def test_agents_profile_with_the_same_code_as_the_judge(name):
    assert (KERNEL / "workspace" / name).read_bytes() == (KERNEL / "judge" / name).read_bytes()


def test_the_profiler_and_the_judge_count_the_same_cycles(case):
    last_line = case.shell("python simulate.py", "workspace", {}).splitlines()[-1]
    assert last_line.startswith(f"{case.evaluate()['score']} cycles")


def test_the_manuals_example_copies_32_words_in_9_cycles():
    example = (KERNEL / "workspace/MACHINE.md").read_text().split("```json")[1].split("```")[0]
    cycles, _, memory = simulate(json.loads(example))
    assert (cycles, memory[199:233]) == (9, [199, *range(100, 132), 232])


def test_a_bundle_reads_before_it_writes():
    _, registers, memory = simulate(
        [
            [["set", "s1", 1], ["set", "s2", 2]],
            [["addi", "s1", "s2", 0], ["addi", "s2", "s1", 0], ["store", "s1", "s2", 0]],
        ]
    )
    assert (registers["s1"], registers["s2"], memory[2]) == ([2], [1], 1)


def test_a_write_waits_for_an_earlier_write_to_its_register():
    assert simulate([[["load", "s1", "s0", 0]], [["set", "s1", 0]]])[0] == 5


def test_only_a_taken_branch_costs_extra():
    cycles, registers, _ = simulate([[["set", "s1", 2]], [["addi", "s0", "s0", 1], ["blt", "s0", "s1", 1]]])
    assert (cycles, registers["s0"]) == (1 + 4 + 4 + 1, [3])


def test_vectors_slide_and_wrap_lane_by_lane():
    _, registers, _ = simulate(
        [
            [["vload", "v0", "s0", 0]],
            [["vload", "v1", "s0", 16]],
            [["vslide", "v2", "v0", "v1", 3], ["vsub", "v3", "v0", "v1"]],
            [["vmin", "v4", "v2", "v3"], ["vmax", "v5", "v2", "v3"]],
        ]
    )
    assert (registers["v4"], registers["v5"]) == (list(range(3, 19)), [2**32 - 16] * 16)


@pytest.mark.parametrize(
    ("bundle", "reason"),
    [
        ([], "row 0, column 0"),
        ([["load", "s1", "s0", 0], ["load", "s2", "s0", 0]], "2 memory instructions; the limit is 1"),
        ([["set", "s1", 0], ["load", "s1", "s0", 0]], "writes s1 twice"),
        ([["set", "s1", 1], ["blt", "s0", "s1", 1]], "still running"),
        ([["blt", "s0", "s1", -1]], "blt to bundle -1"),
        ([["vload", "v0", "s0", 8177]], "outside the memory"),
        ([["store", "s0", "s0", -1]], "outside the memory"),
        ([["vslide", "v0", "v0", "v0", 17]], "vslide by 17"),
        ([["median", "s0"]], "no instruction 'median'"),
        ([["min", "v0", "v1", "v2"]], "must be a register, s0 to s63"),
        ([["set", ["s0"], 0]], "must be a register"),
        ([["set", "s0"]], "takes 2 operands"),
        ([["set", "s0", True]], "must be an integer"),
        ([["set", "s0", 2**32]], "must be an integer"),
        ([[["set"]]], "starts with its name"),
        (None, "a bundle must be a list"),
    ],
)
def test_a_program_that_breaks_a_rule_is_invalid(case, bundle, reason):
    assert reason in case.judge_file("program.json", [[["set", "s1", 1]], bundle])["invalid"]


def test_a_program_must_fit_the_machine(case):
    assert "at most 1024 bundles" in case.judge_file("program.json", [[]] * 1025)["invalid"]


def test_a_filter_with_one_comparison_left_out_is_invalid(case):
    case.evaluate()
    program = json.loads((case.output / "program.json").read_text())
    next(bundle for bundle in reversed(program) if bundle[0][0] == "min").clear()
    assert "should be" in case.judge_file("program.json", program)["invalid"]


def test_the_input_holds_no_pixels(case):
    (file,) = case.input.iterdir()
    assert set(json.loads(file.read_text())) == {"height", "width", "source", "target"}


def test_the_knobs_make_the_filter_three_times_as_fast(case):
    baseline = case.evaluate()["score"]
    case.set_knobs("generate.py", UNROLL=16, BANKS=6, WINDOW=256, PRIORITY="chain")
    assert case.evaluate()["score"] < baseline / 3
