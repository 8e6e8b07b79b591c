"""What the dashboard's port and the roles' ports answer."""

import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

import waggle.web as web
from tests.support.command import announced, as_role, eventually, fetch, finish, tool
from tests.support.toy import make_task


def samples(text):
    """By name and the labels other than `run`."""
    return {
        (sample.name, *(value for name, value in sorted(sample.labels.items()) if name != "run")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def metrics_of_finished(waggle, folder):
    origin = announced(waggle.start("replay", folder, "--web"), "Dashboard").partition("/?")[0]
    end = waggle.events(folder)[-1]["time"]
    eventually(lambda: samples(fetch(f"{origin}/metrics")[1]).get(("waggle_last_event_timestamp_seconds",)) == end)
    return fetch(f"{origin}/metrics")[1]


def test_everything_but_the_metrics_needs_the_token_and_nothing_can_be_written(waggle, copied):
    url = announced(waggle.start("replay", copied, "--web", "--at", 7), "Dashboard")
    origin, token = re.fullmatch(r"(http://127\.0\.0\.1:\d+)/\?token=(.{24})#at=7", url).groups()
    for path in ("/", "/frames", "/snapshot/1", "/turn/20"):
        for query in ("", "?token=", f"?token={token[:-1]}", "?token=%C3%A9"):
            assert fetch(origin + path + query) == (
                403,
                "This needs its token. Open the whole URL that waggle printed.\n",
            )
    assert fetch(f"{origin}/?token={token}")[0] == fetch(f"{origin}/metrics")[0] == 200
    for path in ("/events.jsonl", "/private/1", "/snapshot/99999", "/../best/solve.sh"):
        assert fetch(f"{origin}{path}?token={token}")[0] == 404
    with socket.create_connection(("127.0.0.1", urlsplit(origin).port)) as client:
        client.sendall(f"POST /?token={token} HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 405")


def test_the_metrics_agree_with_the_summary(waggle, copied):
    summary, found = waggle.json("status", copied), samples(metrics_of_finished(waggle, copied))
    assert (found["waggle_best_score",], found["waggle_baseline_score",]) == (0, -45)
    assert found["waggle_evaluations_total", "valid"] == summary["evaluations"] == 1
    assert found["waggle_verdicts_total", "better"] == found["waggle_promotions_total",] == 1
    assert found["waggle_verification_seconds_count", "verdict"] == 1
    assert {kind: found["waggle_tokens_total", kind] for kind in summary["tokens"]} == summary["tokens"]
    assert found["waggle_cost_dollars_total",] == sum(bill["usd"] for bill in waggle.events(copied, "grant_settled"))
    assert (found["waggle_budget_dollars",], found["waggle_live_agents",]) == (3, 0)


@pytest.mark.slow
def test_promtool_finds_the_metrics_and_the_grafana_queries_clean(waggle, copied, tmp_path):
    promtool, text = tool("promtool"), metrics_of_finished(waggle, copied)
    checked = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

    panels = json.loads(Path(web.__file__).with_name("grafana.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    assert set(re.findall(r"waggle_\w+", " ".join(queries))) <= {name for name, *_ in samples(text)}
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "grafana", "rules": rules}]}))
    checked = subprocess.run([promtool, "check", "rules", tmp_path / "rules.yml"], capture_output=True, text=True)
    assert checked.returncode == 0 and f"{len(queries)} rules found" in checked.stdout, checked.stderr


def test_a_live_run_counts_its_agents(staged):
    address = staged.url.partition("?")[0] + "metrics"
    eventually(lambda: samples(fetch(address)[1]).get(("waggle_live_agents",)) == 2)
    assert samples(fetch(address)[1])["waggle_best_score",] == -45
    staged.finish()


def test_each_served_role_has_metrics(waggle, tmp_path, server):
    roles = [waggle.start("serve", role, *as_role(server, role)) for role in ("worker", "verifier")]
    addresses = [announced(role, "Metrics") for role in roles]
    summary = waggle.json(
        "run", make_task(tmp_path / "task"), *as_role(server, "coordinator"), "--target", -2, "--no-web"
    )
    for role, address in zip(roles, addresses, strict=True):
        best = f'waggle_best_score{{run="{summary["run"]}"}} {summary["champion"]["score"]}\n'
        eventually(lambda: best in fetch(address)[1])  # noqa: B023
        assert fetch(address.replace("metrics", "healthz")) == (200, "ok\n")
        role.terminate()
        finish(role)


def test_a_port_in_use_is_refused_before_anything_starts(waggle, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = waggle.refuses("run", make_task(tmp_path / "task"), "--port", taken.getsockname()[1], "--out", "run")
    assert "already in use" in message and "--port" in message
    assert not (tmp_path / "run").exists()
