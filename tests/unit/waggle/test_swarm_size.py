"""The swarm that a budget can feed."""

import pytest

from evidence_board.events import Model, Price
from waggle.config.settings import Settings
from waggle.config.swarm_size import alone_on_a_project, fit_to_budget

MODELS = {
    "openai:m": Model("openai:m", price=Price(3, 15, 0.3, 3.75)),
    "openai:free": Model("", price=Price(0, 0, 0, 0)),
}


@pytest.mark.parametrize(
    ("budget", "given", "size"),
    [
        (5, {}, (5, 1)),
        (2, {}, (2, 1)),
        (50, {}, (5, 4)),
        (20, {"time": "1h"}, (3, 2)),
        (5, {"groups": 2}, (2, 2)),
        (5, {"group_size": 2}, (2, 2)),
        (1, {"group_model": ("3=openai:free",)}, (3, 1)),
        (1, {"shift_effort": True}, (2, 1)),
        (0.01, {"model": "openai:free"}, (5, 4)),
    ],
)
def test_what_was_not_given_is_chosen_so_that_each_agent_gets_its_turns(budget, given, size):
    fitted = fit_to_budget(Settings(**{"model": "openai:m", **given}), MODELS, budget)
    assert (fitted.groups, fitted.group_size) == size


@pytest.mark.parametrize(
    ("given", "size"),
    [({}, (1, 1)), ({"groups": 2}, (2, 4)), ({"shift_effort": True}, (5, 4)), ({"model": None}, (5, 4))],
)
def test_a_project_gets_one_model_agent_unless_more_are_asked_for(given, size):
    fitted = fit_to_budget(alone_on_a_project(Settings(**{"model": "openai:m", **given})), MODELS, 50)
    assert (fitted.groups, fitted.group_size) == size


def test_the_plan_is_printed_and_a_given_size_that_cannot_work_is_kept_with_a_warning(capsys):
    fit_to_budget(Settings(model="openai:m"), MODELS, 5)
    assert capsys.readouterr().err.splitlines() == [
        "Plan: 5 groups of 1. $5.00 buys about 45 turns for each of 5 agents; --groups and --group-size change that."
    ]
    fitted = fit_to_budget(Settings(model="openai:m", groups=5, group_size=4), MODELS, 5)
    assert (fitted.groups, fitted.group_size) == (5, 4)
    assert "about 11 turns for each of 20 agents, which is too few" in capsys.readouterr().err
