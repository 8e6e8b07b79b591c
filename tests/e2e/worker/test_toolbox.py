"""Cells, subagents, stream rules and GitHub's paths, in real runs."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.command import slow, tool
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task, write
from worker.llm.tokens import CHARACTERS_PER_TOKEN

pytestmark = pytest.mark.usefixtures("shared_swarm")


@pytest.fixture
def run(waggle, model, tmp_path):
    """One agent, with these lines as its harness file. It ends by giving up."""

    def start(harness, *flags, env=None, **keys):
        write(tmp_path, {"harness.toml": "observation_pack = false\n" + harness})
        one = ("--groups", 1, "--group-size", 1, "--out", "run", "--harness", "harness.toml", "--price", "1,1")
        process = waggle.start("run", make_task(tmp_path / "task", **keys), *(flags or model.flags), *one, env=env)
        assert "Traceback" not in process.communicate()[1]
        if env:  # Otherwise the host is the shared one, whose fixture checks this.
            assert "crashed" not in (tmp_path / "run/private/worker.log").read_text()

    return start


def once(*calls):
    replies = iter([Reply(list(calls))])
    return lambda request: next(replies, Reply(text="Done."))


def cell(code, **more):
    return "cell", {"code": code, **more}


def test_the_default_prompt_and_tools_stay_under_3300_tokens(run, model):
    run("")
    assert len(json.dumps(model.requests[0].body)) / CHARACTERS_PER_TOKEN < 3300
    assert not {"cell", "task"} & {each["function"]["name"] for each in model.requests[0].body["tools"]}


def test_a_python_cell_keeps_its_state_sweeps_a_parameter_and_is_restarted_when_it_hangs(run, model, waggle, tmp_path):
    sweep = """
scores = {}
for x in (5, 7, 9):
    tools.write(path="solve.sh", content=f"echo {x} 4 > $WAGGLE_OUTPUT/answer")
    scores[x] = tools.evaluate().score
"""
    model.script = once(
        cell(sweep),
        cell("import os; os.system('echo from a child'); scores"),
        cell("tools.read(path='nothing')"),
        cell(f"open('{tmp_path}/task/judge/score.sh')"),
        cell("while True: pass", timeout=0.5),
        cell("'scores' in globals()"),
        cell("import os; os._exit(3)"),
        cell("while True: tools.plan(steps=[])"),
        cell("print('x' * 10**6, 'end')"),
        cell("print('only this')"),
    )
    run("cells = true")
    results = model.requests[1].results
    assert results[1] == "from a child\n{5: -4.0, 7: 0.0, 9: -4.0}" and len(waggle.events("run", "evaluated")) == 3
    assert "RuntimeError: Error: 'nothing' cannot be read" in results[2]
    assert "PermissionError" in results[3] or "FileNotFoundError" in results[3]
    assert "ran past 0.5 s" in results[4] and "no state" in results[4] and results[5] == "False"
    assert "exited with status 3" in results[6] and "more than 200 tool calls" in results[7]
    assert len(results[8]) < 13_000 and results[8].endswith("end")
    assert results[9] == "only this"


@pytest.mark.slow
def test_a_process_that_outlives_its_cell_cannot_aim_the_file_tools_elsewhere(run, model, tmp_path):
    decoy = write(tmp_path / "decoy", {"key": "decoy-secret"})
    race = f"""
import ctypes, os, threading
os.mkdir("folder"); open("folder/key", "w").write("ours"); os.symlink("{decoy}", "link")
def swap(exchange=ctypes.CDLL(None).renameat2):
    while True: exchange(-100, b"folder", -100, b"link", 2)
threading.Thread(target=swap, daemon=True).start()
"""
    tries = [("read", {"path": "folder/key"}), ("write", {"path": "folder/key", "content": "ours"})] * 300
    model.script = once(cell(race), *tries)
    run("cells = true\nhashline = false")
    results = model.requests[1].results
    assert "ours" in results and any("symbolic link" in result for result in results)
    assert "decoy-secret" not in results and (decoy / "key").read_text() == "decoy-secret"


@pytest.mark.slow
def test_a_javascript_cell_does_the_same(run, model):
    node = tool("node")
    model.script = once(
        *(
            cell(code, language="javascript", timeout=5)
            for code in (
                "const scores = [tools.evaluate().score]; console.log('hello')",
                "await new Promise((done) => setTimeout(done, 10));"
                "return [...scores, require('fs').existsSync('solve.sh')]",
                "tools.nothing()",
                "for (;;);",
                "typeof scores",
            )
        )
    )
    run("cells = true", run={"readable": [node], "env": {"PATH": f"{node.rpartition('/')[0]}:$PATH"}})
    results = model.requests[1].results
    assert results[:2] == ["hello", "[ -45, true ]"] and "no tool called" in results[2]
    assert "ran past" in results[3] and results[4] == "'undefined'"


SCHEMA = {"type": "object", "properties": {"score": {"type": "number"}}, "required": ["score"]}


def test_helpers_work_in_parallel_apart_and_answer_in_the_callers_schema(run, model, waggle):
    together = threading.Barrier(2, timeout=60)
    agent = once(
        ("write", {"path": "solve.sh", "content": at(2, 2)}),
        ("task", {"prompts": ["JOB good", "JOB mute", "JOB refused"], "returns": SCHEMA}),
        ("task", {"prompts": ["JOB never"], "returns": {"$ref": "http://127.0.0.1:1/"}}),
        ("bash", {"command": "head -c 3 solve.sh"}),
    )
    good = steps(
        use("bash", command="head -c 3 solve.sh; echo > solve.sh"),
        use("submit", summary="mine"),
        use("answer", result={"score": "high"}),
        use("answer", result={"score": 1}),
    )

    def script(request):
        if "You are a helper" not in request.text:
            return agent(request)
        if "JOB refused" in request.text:
            return Reply(status=400)
        if len(request.items) == 2:
            together.wait()
        return good(request) if "JOB good" in request.text else Reply(text="Hm.")

    model.script = script
    run("subagents = true")
    helper = [request for request in model.requests if "JOB good" in request.text and not request.agent][-1]
    assert helper.results[0] == "X=2" and "no tool called" in helper.results[1] and "$.score" in helper.results[2]
    results = model.longest("g1-a1").results
    first, second, third = json.loads(results[1])
    assert first == {"result": {"score": 1}} and "20 turns" in second["error"] and "failed" in third["error"]
    assert "none of $dynamicRef" in results[2] and results[3] == "X=2"
    turns = [turn for turn in waggle.json("replay", "run", "--agent", "g1-a1")["turns"] if turn["purpose"] == "helper"]
    assert len(turns) == 4 + 20 + 1
    assert [len(turn["sent"]) for turn in turns if "JOB good" in json.dumps(turn["sent"])] == [2, 4, 6, 8]


def test_helpers_are_bounded_in_depth_and_number(run, model):
    spread = ("task", {"prompts": ["more"] * 4, "returns": {}})
    agent, helper = once(spread), steps(Reply([spread]), use("answer", result=1))
    model.script = lambda request: agent(request) if request.agent else helper(request)
    run("subagents = true")
    subagents = [request for request in model.requests if not request.agent]
    assert sum(not request.turn for request in subagents) == 8
    said = " ".join(request.results[0] for request in subagents if request.turn)
    assert said.count("8 helpers in all") == 3 and said.count("no tool called 'task'") == 4


RULE = "[[stream_rules]]\npattern = '^sleep \"\\d+\"'\nreminder = 'Never sleep.'\n"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("openai:m", "/v1"),
        *slow(("openai:m", None), ("anthropic:m", ""), ("google:m", ""), ("openrouter:maker/m", "/v1")),
    ],
)
def test_a_stream_rule_stops_a_reply_runs_none_of_it_bills_it_and_survives_compaction(run, model, waggle, name, path):
    bad = Reply([("bash", {"command": "touch first"}), ("bash", {"command": 'touch second\nsleep "1"'})], endless=True)
    replies = iter([bad, use("bash", command="ls"), *[use("bash", command="seq 2000")] * 6])
    model.script = lambda request: next(replies, Reply(text="Done."))
    flags = () if path is None else ("--base-url", model.origin + path)  # Without one, it speaks OpenAI's Responses.
    env = None if flags else {"OPENAI_API_KEY": "decoy-key", "OPENAI_BASE_URL": f"{model.origin}/v1"}
    run("context_window = 12000\n" + RULE, "--model", name, *flags, env=env)
    assert "Never sleep." in model.requests[1].text and not model.requests[1].results and not model.rejected
    assert model.requests[2].results == ["solve.sh"]
    cut, whole = waggle.events("run", "grant_settled")[:2]
    assert cut["cut_by"] and cut["estimated"] and cut["tokens"]["output"] > 1 and cut["usd"] > 0
    assert not whole["estimated"]
    compacted = next(request for request in model.requests if "Your earlier turns are in" in request.text)
    assert "was stopped and dropped" not in compacted.text and "Rule: Never sleep." in compacted.text


def test_a_model_that_always_breaks_a_rule_is_given_up(run, model, waggle):
    model.script = lambda request: Reply(text='sleep "1"', endless=True)
    run(RULE)
    assert len(model.requests) == 18 and waggle.events("run", "agent_stopped")[0]["reason"] == "gave_up"


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a regular expression"), ("x*", "would stop every one")])
def test_a_bad_rule_is_refused_by_its_line(waggle, tmp_path, pattern, message):
    write(tmp_path, {"harness.toml": f"[[stream_rules]]\nreminder = 'x'\npattern = '{pattern}'\n"})
    said = waggle.refuses("run", make_task(tmp_path / "task"), "--harness", "harness.toml")
    assert "line 3" in said and message in said


@pytest.fixture
def github():
    """As GitHub's REST documentation has it: pages by Link, and a limit by status 403 and x-ratelimit-*."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            path, head = self.path.removeprefix("/repos/o/r/"), {"title": "Slow", "state": "open", "body": "the head"}
            used_up = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": round(time.time() + 3600)}
            status, headers, body = {
                "issues/1": (301, {"Location": "/repos/o/r/issues/11"}, {}),
                "issues/11": (200, {}, head),
                "issues/1/comments?per_page=100": (200, {"Link": f'<{origin}/page2>; rel="next"'}, [{"body": "first"}]),
                "/page2": (200, {}, [{"body": "second", "user": {"login": "octocat"}}]),
                "pulls/2": (200, {}, head),
                "pulls/2/files?per_page=100": (200, {}, [{"filename": "a.c", "status": "added", "patch": "+int a;"}]),
                "issues/3": (404, {}, {"message": "Not Found"}),
                "issues/4": (301, {"Location": origin.replace("127.0.0.1", "localhost") + "/elsewhere"}, {}),
                "issues/5": (403, used_up, {"message": "API rate limit exceeded"}),
            }.get(path, (200, {}, []))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield origin, asked
        server.shutdown()


def test_read_opens_issues_and_pull_requests_with_paging_and_within_the_rate_limit(run, model, github):
    origin, asked = github
    paths = ["issue://1", "pr://2", "issue://3", "issue://4", "issue://../../x", "issue://5", "issue://6", "issue://1"]
    model.script = once(*(("read", {"path": path}) for path in paths), ("bash", {"command": "env"}))
    run("", env={"GITHUB_API_URL": origin, "GITHUB_TOKEN": "decoy-token"}, repository="o/r")
    issue, pull, missing, elsewhere, malformed, limited, held_back, again, env = model.requests[1].results
    assert "issue://N and pr://N of o/r" in model.requests[0].text
    assert all(words in issue for words in ("Slow (open)", "the head", "first", "octocat\nsecond")) and again == issue
    assert "+int a;" in pull and "no such thing" in missing and "another server" in elsewhere and "NUMBER" in malformed
    assert "rate limit" in limited and "rate limit" in held_back and asked[-1][0].endswith("issues/5")
    assert {token for _, token in asked} == {"Bearer decoy-token"} and "decoy-token" not in env
