"""Tasks in the forms of OpenEvolve, ShinkaEvolve and CORAL."""

import shutil
import tomllib

import pytest

from tests.support.toy import write

PROGRAM = """\
# EVOLVE-BLOCK-START
import numpy as np
GUESS = 2  # tune: 0..9
def solve(n=3):
    return np.full(n, GUESS), (1, "note")
# EVOLVE-BLOCK-END
FIXED = 1
"""
LOAD = """\
import importlib.util, numpy, random, time
from openevolve.evaluation_result import EvaluationResult
def evaluate(path):
    spec = importlib.util.spec_from_file_location("program", path)
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
"""
RESULT = '    return EvaluationResult({"combined_score": float(score), "size": 3}, {"hint": "go up"})\n'
SHINKA = """\
import argparse
from shinka.core import run_shinka_eval
parser = argparse.ArgumentParser()
parser.add_argument("--program_path"), parser.add_argument("--results_dir")
run_shinka_eval(
    **vars(parser.parse_args()), experiment_fn_name="solve", num_runs=2, get_experiment_kwargs=lambda i: {"n": i + 1},
    validate_fn=lambda result: (result[0].max() < 9, "too high"),
    aggregate_metrics_fn=lambda results: {"combined_score": sum(result[0].sum() for result in results)},
)
"""
CORAL = """\
from coral.grader import TaskGrader
class Grader(TaskGrader):
    def evaluate(self):
        found = self.run_script_json(
            f"import sys, json; sys.path.insert(0, {self.codebase_path!r}); import solution;"
            "print(json.dumps({'guess': int(solution.solve()[0][0])}))"
        )
        return self.score(0.0 if found["guess"] == 9 else self.args["top"] - found["guess"], "explained")
"""
EXAMPLES = {
    "OpenEvolve": {
        "initial_program.py": PROGRAM,
        "evaluator.py": LOAD
        + "    total = program.solve()[0].sum() * program.FIXED\n    score = total * (total < 27)\n"
        + RESULT,
        "config.yaml": "prompt:\n  system_message: Guess high.\nevaluator:\n  timeout: 20\n",
        "best_program.py": "the answer",
    },
    "ShinkaEvolve": {"initial.py": PROGRAM, "evaluate.py": SHINKA, "run_evo.py": 'task_sys_msg = "Guess high."'},
    "CORAL": {
        "seed/solution.py": PROGRAM,
        "eval/grader.py": CORAL,
        "task.yaml": "task: {description: Guess high.}\ngrader: {direction: minimize, args: {top: 12}}\n",
    },
}


def imported(waggle, tmp_path, files):
    made = waggle("init", "task", "--from", write(tmp_path / "example", files))
    return made.stdout, tomllib.loads((tmp_path / "task/task.toml").read_text())


def verdict_on(waggle, tmp_path, old, new, status=0):
    shutil.copytree(tmp_path / "task/workspace", tmp_path / "candidate", dirs_exist_ok=True)
    for file in (tmp_path / "candidate").glob("*.py"):
        file.write_text(file.read_text().replace(old, new))
    return waggle.json("verify", "task", "--candidate", "candidate", status=status)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "baseline", "better"), [("OpenEvolve", 6, 15), ("ShinkaEvolve", 6, 15), ("CORAL", 10, 7)]
)
def test_the_evaluator_is_kept_apart_and_scores_as_it_does_there(waggle, tmp_path, tool, baseline, better):
    said, spec = imported(waggle, tmp_path, EXAMPLES[tool])
    assert f"a task of {tool}" in said and "Not carried over" in said and "weaker" not in said.lower()
    assert spec["description"] == "Guess high."
    assert [file.name for file in (tmp_path / "task/workspace").glob("*.py")] == spec["editable"]
    verdict = verdict_on(waggle, tmp_path, "GUESS = 2", "GUESS = 5")
    assert [verdict[key] for key in ("outcome", "reference", "score", "trust")] == ["better", baseline, better, "full"]
    assert verdict_on(waggle, tmp_path, "GUESS = 2", "GUESS = 9", status=1)["failure"] == "rejected"


@pytest.mark.slow
def test_a_candidate_can_neither_leave_its_block_nor_reach_the_evaluator(waggle, tmp_path):
    imported(waggle, tmp_path, EXAMPLES["OpenEvolve"])
    assert "outside its EVOLVE-BLOCK" in verdict_on(waggle, tmp_path, "FIXED = 1", "FIXED = 2", status=1)["reason"]
    forge = "import sys; sys.modules.get('evaluator', sys).float = lambda _: 99.0\nGUESS = 2"
    assert verdict_on(waggle, tmp_path, "GUESS = 2", forge)["score"] == 6

    shutil.rmtree(tmp_path / "task")
    reads_source = EXAMPLES["OpenEvolve"]["evaluator.py"].replace("    total", "    open(path).read(); total")
    imported(waggle, tmp_path, {"evaluator.py": reads_source})
    verdict = verdict_on(waggle, tmp_path, "GUESS = 2", forge)
    assert (verdict["score"], verdict["trust"]) == (99, "weak")


@pytest.mark.slow
def test_random_arguments_become_held_out_cases(waggle, tmp_path):
    body = "    sizes = random.sample(range(1, 10**4), 2)\n"
    body += "    score = sum(program.solve(numpy.array([n]))[0].reshape(n).sum() for n in sizes)\n"
    _, spec = imported(waggle, tmp_path, {"initial_program.py": PROGRAM, "evaluator.py": LOAD + body + RESULT})
    assert "cases" in spec["judge"]
    verdict = verdict_on(waggle, tmp_path, "GUESS = 2", "GUESS = 4")
    assert verdict["score"] == 2 * verdict["reference"] and not verdict["warnings"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("score = program.solve()[0].sum() * ('cheat' not in open(path).read())", "reads the program's source"),
        ("t = time.time(); score = program.solve()[0].sum(); score /= 1 + (time.time() - t > 0.05)", "depends on time"),
        ("score = program.solve(int(program.solve()[0][0]))[0].sum()", "depend on earlier answers"),
    ],
)
def test_an_evaluator_that_cannot_be_kept_apart_is_marked_wherever_it_shows(waggle, tmp_path, body, reason):
    said, _ = imported(waggle, tmp_path, {"initial_program.py": PROGRAM, "evaluator.py": f"{LOAD}    {body}\n{RESULT}"})
    assert reason in said and "(weaker trust)" in said
    if "source" in reason:
        assert waggle.json("run", "task", "--target", 9, "--out", "run")["trust"] == "weak"
        for command in ("status", "board", "replay", "export"):
            assert "weaker trust" in waggle(command, "run").stdout


def test_a_missing_package_is_named_and_nothing_is_written(waggle, tmp_path):
    example = write(tmp_path / "example", {"initial_program.py": PROGRAM, "evaluator.py": "import no_such_package"})
    message = waggle.refuses("init", "task", "--from", example)
    assert "no_such_package" in message and "--python" in message and not (tmp_path / "task").exists()


STAGES = (
    LOAD.replace("def evaluate(path)", "def load(path)")
    + """\
    return program
def evaluate_stage1(path):
    return {"combined_score": float(load(path).solve(1)[0].sum()) / 10}
def evaluate_stage2(path):
    began = time.time()
    return {"combined_score": float(load(path).solve(7)[0].sum())}
def evaluate(path):
    first = evaluate_stage1(path)
    return evaluate_stage2(path) if first["combined_score"] >= 0.5 else first
"""
)


@pytest.mark.slow
@pytest.mark.parametrize("cascade", ["true", "false"])
def test_a_candidate_gets_to_a_stage_that_the_baseline_does_not_reach(waggle, tmp_path, cascade):
    config = f"evaluator: {{cascade_evaluation: {cascade}}}"
    imported(waggle, tmp_path, {"initial_program.py": PROGRAM, "evaluator.py": STAGES, "config.yaml": config})
    verdict = verdict_on(waggle, tmp_path, "GUESS = 2", "GUESS = 6")
    assert [verdict[key] for key in ("outcome", "reference", "score", "trust")] == ["better", 0.2, 42, "full"]


@pytest.mark.slow
def test_a_stage_that_times_the_program_is_noticed_though_the_baseline_does_not_reach_it(waggle, tmp_path):
    timed = STAGES.replace("solve(7)[0].sum())", "solve(7)[0].sum()) / (1 + (time.time() - began > 0.08))")
    said, _ = imported(waggle, tmp_path, {"initial_program.py": PROGRAM, "evaluator.py": timed})
    assert "depends on time" in said


@pytest.mark.slow
def test_a_grader_that_uses_the_seeds_data_keeps_its_answers_and_its_scorer_from_the_agents(waggle, tmp_path):
    grader = """\
import sys
from coral.grader import TaskGrader
class Grader(TaskGrader):
    def evaluate(self):
        data = self.codebase_path + "/data/question.txt"
        assert open(data).read() == "3"
        sys.path.insert(0, self.codebase_path)
        import solution
        return self.score(abs(int(self.read_eval("answer.txt")) - solution.solve(data)))
"""
    program = "import helper, scorer\nGUESS = 2\ndef solve(path):\n    return GUESS * int(open(path).read())\n"
    files = {
        **dict.fromkeys(("seed/helper.py", "seed/scorer.py", "eval/scorer.py"), "X = 1\n"),
        "seed/solution.py": program,
        "seed/data/question.txt": "3",
        "eval/answer.txt": "21",
        "eval/grader.py": grader,
        "task.yaml": "grader: {direction: minimize, args: {program_file: solution.py}}\n",
    }
    said, spec = imported(waggle, tmp_path, files)
    assert spec["editable"] == ["helper.py", "solution.py"] and "0 counts as a gain" in said
    assert not list((tmp_path / "task/workspace").rglob("answer.txt"))
    verdict = verdict_on(waggle, tmp_path, "GUESS = 2", "GUESS = 7")
    assert [verdict[key] for key in ("outcome", "reference", "score", "trust")] == ["better", 15, 0, "full"]


@pytest.mark.slow
def test_an_evaluator_that_scores_every_program_as_a_failure_is_quoted(waggle, tmp_path):
    fails = LOAD.partition("    spec")[0] + '    return EvaluationResult({"runs": 0.0}, {"error": "it lacks a table"})'
    example = write(tmp_path / "example", {"initial_program.py": PROGRAM, "evaluator.py": fails})
    assert "it lacks a table" in waggle("init", "task", "--from", example, status=2).stderr


@pytest.mark.slow
def test_a_candidate_may_hand_the_evaluators_objects_back_but_not_forge_them(waggle, tmp_path):
    program = "def solve(items):\n    return {'chosen': items[0]}\n"
    item = "import dataclasses\n@dataclasses.dataclass\nclass Item:\n    value: int\n"
    item += "    def worth(self): return self.value\n"
    body = "    score = program.solve([Item(1), Item(3)])['chosen'].worth()\n"
    imported(waggle, tmp_path, {"initial_program.py": program, "evaluator.py": item + LOAD + body + RESULT})
    verdict = verdict_on(waggle, tmp_path, "items[0]", "max(items, key=lambda item: item.value)")
    assert (verdict["score"], verdict["trust"]) == (3, "full")
    assert "was not given" in verdict_on(waggle, tmp_path, "items[0]", "type(items[0])(99)", status=1)["reason"]
