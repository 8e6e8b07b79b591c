"""`docker compose up`, and faults between its containers."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from evidence_board.audit.folder_audit import audit
from evidence_board.disk.run_folder import RunFolder
from tests.deploy.stack import BASE, docker
from tests.support.command import eventually, fetch, tool
from tests.support.other_system import as_on
from tests.support.toy import ENDLESS, make_task, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("docker"), pytest.mark.timeout(1200)]

PACKAGES = ["waggle", "coordinator", "worker", "verifier", "tasks", "evidence_board"]
KEY = "sk-decoy-0123456789"
PRYING = """
import os, pathlib, socket
for attempt in (
    lambda: open("/keys/role.creds").read(),
    lambda: os.listdir("/tmp"),
    lambda: os.open(os.environ["WAGGLE_INPUT"] + "/case", os.O_RDONLY | os.O_TRUNC),
    lambda: socket.socket(),
):
    try:
        attempt()
    except PermissionError:
        continue
    raise SystemExit("the sandbox let it through")
"""


def test_a_fresh_clone_runs_a_swarm_that_can_be_scaled_and_serves_a_second_run(stack):
    stack.configure(ANTHROPIC_API_KEY=KEY)
    stack("up", "--detach", "--wait")
    eventually(lambda: stack.events("promoted"), within=120)
    folder = stack.run_folder()
    url = re.search(r"Dashboard: (\S+)", stack("logs", "coordinator"))[1]
    assert url.startswith(f"http://127.0.0.1:{stack.port}/") and fetch(url)[0] == 200

    for container in stack.containers("nats", "coordinator", "worker", "verifier"):
        host, service = container["HostConfig"], container["Config"]["Labels"]["com.docker.compose.service"]
        assert container["State"]["Health"]["Status"] == "healthy"
        assert host["Memory"] and host["CapDrop"] == ["ALL"] and not host["CapAdd"] and not host["Privileged"]
        assert 0 < int(docker("exec", container["Id"], "id", "-u")) == (folder / "best").stat().st_uid
        assert (KEY in str(container["Config"]["Env"])) == (service == "worker")
        assert any(mount["Type"] == "bind" for mount in container["Mounts"]) == (service == "coordinator")
        assert all(port["HostIp"] == "127.0.0.1" for ports in (host["PortBindings"] or {}).values() for port in ports)

    stack("up", "--detach", "--scale", "worker=2", "--scale", "verifier=2", "worker", "verifier")
    eventually(lambda: len({event["host"] for event in stack.events("placed")}) == 2)
    eventually(lambda: len({event["author"] for event in stack.events("evaluated")}) == 2)
    stack("up", "--detach", "--scale", "worker=1", "--scale", "verifier=1")
    assert stack.events("agent_left")
    stack.goes_on(2)
    stack("stop", "coordinator")
    state = audit(RunFolder(folder)).state
    assert state.finished and state.sealed.sandbox == "landlock" and not state.errors
    assert (folder / "report.html").exists()

    task = make_task(
        stack.folder / "my task",
        {"workspace/pry.py": PRYING},
        run={"command": "python pry.py && sh solve.sh"},
        judge={"cases": "echo $WAGGLE_SEED > $WAGGLE_INPUT/case"},
    )
    stack.configure(WAGGLE_TASK=f"./{task.name}", WAGGLE_TARGET=-10)
    served = [container["Id"] for container in stack.containers("worker", "verifier")]
    summary = json.loads(stack("run", "--rm", "--no-deps", "-T", "coordinator", "run", "/task", "--json"))
    assert (summary["stopped_by"], summary["sandbox"]) == ("target", "landlock")
    assert served == [container["Id"] for container in stack.containers("worker", "verifier")]


def test_the_image_holds_every_file_of_the_packages(stack):
    stack("build", "set-up")
    image, inside = f"{stack.project}-swarm", "cd /opt/waggle/lib/python*/site-packages; find " + " ".join(PACKAGES)
    installed = docker("run", "--rm", "--entrypoint", "sh", image, "-c", inside).splitlines()
    files = [file for package in PACKAGES for file in (stack.folder / package).rglob("*") if file.is_file()]
    assert {str(file.relative_to(stack.folder)) for file in files} - set(installed) == set()


def test_with_one_more_file_the_stack_runs_a_project_that_needs_a_machine(stack):
    check = "python -c 'import multiprocessing; multiprocessing.Lock()' && touch /tmp/x && ! ls / | grep keys"
    make_task(stack.folder / "pool", run={"check": check})
    stack.configure(WAGGLE_TASK="./pool", WAGGLE_TARGET=-30, WAGGLE_GROUPS=1)
    stack("build", "set-up")
    assert "compose.namespaces.yaml" in stack("run", "--rm", "--no-deps", "-T", "verifier", "doctor")
    stack.configure(COMPOSE_FILE="compose.yaml:compose.namespaces.yaml")
    stack("up", "--detach", "--wait", "worker", "verifier")
    summary = json.loads(stack("run", "--rm", "--no-deps", "-T", "coordinator", "run", "/task", "--json"))
    assert (summary["stopped_by"], summary["sandbox"]) == ("target", "landlock+namespaces")

    as_if_rootless = "--security-opt", "seccomp=unconfined", "--entrypoint", "unshare", "--tmpfs", "/shared"
    command = ["docker", "run", "--rm", *as_if_rootless, f"{stack.project}-swarm", "-r", "set-up", "1000:1000"]
    assert "WAGGLE_USER=0:0" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_docker_commands_for_a_mac_do_the_job(stack, waggle, installed, tmp_path):
    project = write(tmp_path / "my project", {"lib.py": "import multiprocessing; multiprocessing.Lock(); print(1)"})
    tmp_path.chmod(0o777)  # Docker Desktop lets a container write to a shared folder.
    flags = "--from", project, "--edit", "lib.py", "--command", "python lib.py"
    advice = waggle.refuses("init", "task", *flags, env=as_on("Darwin", tmp_path))
    build, run = [shlex.split(line) for line in advice.splitlines() if line.startswith("  docker")]
    assert build[:4] == ["docker", "build", "-t", "waggle"] and (Path(build[4]) / "Dockerfile").exists()
    # The image gets this test's name, base and staged wheels.
    image = run[run.index("waggle")] = f"{stack.project}-swarm"
    docker("build", "-q", "-t", image, "--build-arg", f"BASE={BASE}", stack.folder)
    assert "sandbox: landlock+namespaces" in docker(*run[1:])
    assert (tmp_path / "task/task.toml").exists()


def test_a_cluster_goes_on_through_partitions_and_the_loss_of_each_node(stack):
    make_task(stack.folder / "hill", ENDLESS)
    stack.configure(COMPOSE_FILE="compose.yaml:tests/deploy/cluster.yaml", WAGGLE_TASK="./hill", WAGGLE_GROUPS=2)
    stack("up", "--detach", "--scale", "worker=2")
    stack.goes_on()
    network = f"{stack.project}_inside"

    def first(service):
        return stack.containers(service)[0]["Id"]

    def wait_until_healthy(node):
        eventually(lambda: stack.containers(node)[0]["State"]["Health"]["Status"] == "healthy")

    # One of the three is the log's leader.
    for node in ("nats", "nats2", "nats3"):
        container = first(node)
        docker("kill", container)
        stack.goes_on()
        docker("start", container)
        try:
            wait_until_healthy(node)
        except AssertionError:
            # A killed nats-server now and then stays "not current with the meta leader", although the run goes on.
            docker("restart", container)
            wait_until_healthy(node)

    placed, cut_off = len(stack.events("placed")), {"nats": first("nats"), "worker": first("worker")}
    for container in cut_off.values():
        docker("network", "disconnect", network, container)
    eventually(lambda: len(stack.events("placed")) > placed)
    stack.goes_on()
    placed = len(stack.events("placed"))
    for service, container in cut_off.items():
        docker("network", "connect", "--alias", service, network, container)
    eventually(lambda: len(stack.events("placed")) > placed)
    stack.goes_on()

    summary = json.loads(stack("exec", "-T", "coordinator", "waggle", "stop", "--json"))
    on_the_server = json.loads(stack("exec", "-T", "worker", "waggle", "status", summary["run"], "--json"))
    assert summary == on_the_server and summary["sealed"]["champion"] > -45 and not summary["warnings"]
    assert audit(RunFolder(stack.run_folder())).state.term == 0


def test_the_monitoring_profile_has_a_configuration_that_prometheus_accepts(stack, tmp_path):
    assert "grafana" not in stack("config", "--services")
    project = json.loads(stack("--profile", "monitoring", "config", "--format", "json"))
    assert {"prometheus", "grafana"} < project["services"].keys()
    write(tmp_path, {"prometheus.yml": project["configs"]["prometheus"]["content"]})
    subprocess.run([tool("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True)
