"""A model with no known price runs only on this machine. No test here connects to anything."""

import pytest

from evidence_board.events import Model, Plan, Price
from waggle.config.models import choose_budget, require_hosted_prices, with_prices
from waggle.errors import BadInput


@pytest.fixture(autouse=True)
def no_address(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


@pytest.mark.parametrize("url", [None, "https://example.com/v1", "http://localhost.example.com", "http://192.0.2.1"])
def test_a_hosted_model_needs_a_price(url):
    with pytest.raises(BadInput, match="add --price openai:unlisted=IN,OUT"):
        choose_budget([Model("openai:unlisted", url)], None)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "[::1]"])
def test_a_model_on_this_machine_needs_none(host):
    assert choose_budget([Model("openai:unlisted", f"http://{host}:1/v1")], None) is None


def test_an_address_in_a_variable_counts_only_for_hosts_that_get_it(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    assert choose_budget([Model("openai:unlisted")], None) is None
    with pytest.raises(BadInput, match="add --price"):
        require_hosted_prices([Model("openai:unlisted")], hosts_are_here=False)


def test_a_stored_plan_with_no_price_goes_on_with_one_and_a_budget():
    model, price = Model("openai:unlisted"), Price(1, 5, 1, 1)
    plan = Plan(directions=(), group_size=1, seed=0, time=1, model=model, lead_model=model, group_models={1: model})
    with pytest.raises(BadInput, match="add --price"):
        with_prices(plan, (), hosts_are_here=True)
    priced = with_prices(plan, ((None, price),), hosts_are_here=True)
    assert priced.budget == 5 and {each.price for each in priced.models} == {price}
