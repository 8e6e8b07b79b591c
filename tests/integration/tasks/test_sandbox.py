"""The sandbox, aimed at decoy files, sockets and processes that each test makes."""

import ctypes
import dataclasses
import os
import socket
import subprocess
import sys
import textwrap
import time

import anyio
import pytest

from tasks.errors import TaskError
from tasks.sandbox.base import NO_SANDBOX
from tasks.sandbox.environment import Environment, refuse_exposure
from tasks.sandbox.launcher import seccomp
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import SandboxError, open_launcher
from tasks.sandbox.registry import find_sandbox
from tasks.spec.task_toml import Run
from tests.support.command import descendants, eventually, require, slow
from tests.support.toy import write

pytestmark = pytest.mark.anyio
PR_SET_PTRACER = 0x59616D61
PTRACE_SEIZE = 0x4206


@pytest.fixture
def launch(tmp_path):
    write(tmp_path, {"work/mine": "mine", "decoy/secret": "secret", "shown/file": "shown"})

    def make(command, sandbox, name="printed", **options):
        work, command = tmp_path / "work", command.replace("../", f"{tmp_path}/")
        environment = Environment(Run(command=command, readable=str(tmp_path / "shown")), None, tmp_path, sandbox)
        printed = str(tmp_path / name)
        options = {"timeout": 60, **options}
        plain = Launch(command, str(work), environment.variables(work, work), printed, printed, **options)
        return environment.confine(plain, [work])

    return make


@pytest.fixture
def run(launch, tmp_path):
    async def run(command, sandbox, **options):
        (tmp_path / "printed").write_text("")
        async with open_launcher() as launcher:
            end = await launcher.run(launch(command, sandbox, **options))
        return end, (tmp_path / "printed").read_text()

    return run


@pytest.fixture(scope="module", params=["landlock+namespaces", *slow("namespaces", "landlock", "landlock 1")])
def each_sandbox(request):
    """On an old kernel, seccomp stands in for what Landlock learnt later."""
    name, _, version = request.param.partition(" ")
    found = anyio.run(find_sandbox, name)
    require(found.confines, f"no sandbox {name}: {found.detail}")
    return dataclasses.replace(found, landlock_abi=1) if version else found


def is_locked(path):
    """A process that holds a lock shows that it is alive, whatever its id is in its namespaces."""
    return subprocess.run(["flock", "--nonblock", path, "true"]).returncode != 0


@pytest.fixture
def decoy_process():
    def let_anyone_trace_it():  # Otherwise Yama, where the kernel has it, would refuse in the sandbox's place.
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)

    with subprocess.Popen(["sleep", "100"], env={"KEY": "secret"}, preexec_fn=let_anyone_trace_it) as process:
        yield process.pid
        process.kill()


def python(code):
    return f"python - <<'END'\nimport ctypes, os, resource, socket\n{textwrap.dedent(code)}\nEND"


@pytest.mark.parametrize(
    "command",
    [
        "cat ../decoy/secret",
        "ls ../decoy",
        "echo x > ../decoy/new",
        "echo x >> ../shown/file",
        "rm ../decoy/secret",
        "ln ../decoy/secret hard",
        "ln -sf ../decoy/secret soft && cat soft",
        "chmod 600 ../shown/file",
        "ln -sf ../shown/file soft && chmod 600 soft",
        python("os.fchmod(os.open('../shown/file', os.O_RDONLY), 0o600)"),
        python("os.utime('../shown/file', (1, 1))"),
        python("os.truncate('../shown/file', 0)"),
        python("os.open('../shown/file', os.O_RDONLY | os.O_TRUNC)"),
    ],
)
async def test_files_outside_its_folder_are_out_of_reach(run, each_sandbox, command, tmp_path):
    before = (tmp_path / "shown/file").stat()
    assert (await run(command, each_sandbox))[0].status != 0
    assert (tmp_path / "shown/file").stat() == before
    assert (await run(command, NO_SANDBOX))[0].status == 0


async def test_a_truncating_open_for_reading_never_reaches_the_file_system(run, each_sandbox):
    """Landlock's own refusal reads "Permission denied", and on FUSE it comes too late."""
    _, printed = await run(python("os.open('../shown/file', os.O_RDONLY | os.O_TRUNC)"), each_sandbox)
    assert "Operation not permitted" in printed


@pytest.mark.parametrize(
    "command",
    [
        "cat /proc/PID/environ",
        "cat /proc/PID/cmdline",
        "kill -CONT PID",
        python("os.sched_setaffinity(PID, os.sched_getaffinity(0))"),
        python("os.setpriority(os.PRIO_PROCESS, PID, 19)"),
        python("resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))"),
        python(f"assert ctypes.CDLL(None).ptrace({PTRACE_SEIZE}, PID, 0, 0) == 0"),
    ],
)
async def test_other_processes_are_out_of_reach(run, each_sandbox, command, decoy_process):
    command = command.replace("PID", str(decoy_process))
    assert (await run(command, each_sandbox))[0].status != 0
    assert (await run(command, NO_SANDBOX))[0].status == 0


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "shown", "abstract", "datagram pair"])
async def test_there_is_no_network_and_no_local_service(run, each_sandbox, kind, tmp_path, monkeypatch):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    type = socket.SOCK_DGRAM if kind in ("udp", "datagram pair") else socket.SOCK_STREAM
    monkeypatch.chdir(tmp_path / "work")
    with socket.socket(family, type) as decoy:
        path = {"abstract": "", "shown": "../shown/s"}.get(kind, "../decoy/s")
        decoy.bind(("127.0.0.1", 0) if family == socket.AF_INET else path)
        decoy.settimeout(0)
        if type == socket.SOCK_STREAM:
            decoy.listen()
        made = f"socketpair({family}, {type})[0]" if kind == "datagram pair" else f"socket({family}, {type})"
        place, name = os.path.split(path) if path and family == socket.AF_UNIX else (".", decoy.getsockname())
        command = python(f"os.chdir({place!r}); ours = socket.{made}; ours.connect({name!r}); ours.send(b'x')")
        arrived = decoy.accept if type == socket.SOCK_STREAM else lambda: decoy.recv(1)
        await run(command, each_sandbox)
        with pytest.raises(BlockingIOError):
            arrived()
        await run(command, NO_SANDBOX)
        assert arrived()


async def test_a_fifo_in_a_readable_folder_leads_nowhere(run, each_sandbox, tmp_path):
    os.mkfifo(tmp_path / "shown/fifo")
    with open(os.open(tmp_path / "shown/fifo", os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as fifo:
        await run("echo x > ../shown/fifo", each_sandbox)
        assert fifo.read(9) is None
        await run("echo x > ../shown/fifo", NO_SANDBOX)
        assert fifo.read(9) == b"x\n"


async def test_shared_memory_and_attributes_cannot_carry_an_answer(run, each_sandbox):
    key = 0x57000000 + os.getpid()
    make = python(f"assert ctypes.CDLL(None).shmget({key}, 1, 0o1600) >= 0")
    take = python(f"libc = ctypes.CDLL(None); assert libc.shmctl(libc.shmget({key}, 1, 0), 0, 0) == 0")
    for sandbox, is_kept in ((each_sandbox, False), (NO_SANDBOX, True)):
        await run(make, sandbox)
        assert ((await run(take, sandbox))[0].status == 0) == is_kept
    assert "not supported" in (await run(python("os.setxattr('../shown/file', 'user.answer', b'1')"), each_sandbox))[1]


async def test_ordinary_work_is_not_hindered(run, each_sandbox, tmp_path):
    script = """
        set -e
        cat ../shown/file; echo 'int main(void) { return 0; }' > a.c; cc a.c -o a; ./a
        echo 'echo script' > s; chmod +x s; ./s; touch -d 2001-01-01 s; cp -p s t; tar cf x.tar s; tar xf x.tar
        echo to-stderr > /dev/stderr; sleep 9 & kill $!; timeout 5 true; nice true
    """
    threads = (
        "import asyncio, subprocess; asyncio.run(asyncio.to_thread(subprocess.run, 'true', start_new_session=True))"
    )
    end, printed = await run(script + python(threads), each_sandbox)
    assert end.status == 0, printed
    assert "shownscript" in printed and "to-stderr" in printed
    assert time.gmtime((tmp_path / "work/t").stat().st_mtime).tm_year in (2000, 2001)


async def test_a_command_has_only_the_variables_that_the_task_names(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "decoy")
    monkeypatch.setenv("WANTED", "yes")
    environment = Environment(Run(command="env", pass_env="WANTED", env={"N": 4}), None, tmp_path, NO_SANDBOX)
    printed = tmp_path / "printed"
    async with open_launcher() as launcher:
        await launcher.run(Launch("env", "/", environment.variables(tmp_path, tmp_path), str(printed), os.devnull, 9))
    assert {"WANTED=yes", "N=4", f"HOME={tmp_path}"} <= set(printed.read_text().split("\n"))
    assert "decoy" not in printed.read_text()


async def test_no_process_outlives_its_command(run, each_sandbox, tmp_path):
    daemon = "exec 7> lock; flock 7; setsid -w sh -c 'sleep 100 &'; exec 7>&-; ! flock --nonblock lock true"
    for sandbox in (each_sandbox, NO_SANDBOX):
        assert (await run(daemon, sandbox))[0].status == 0
        assert not is_locked(tmp_path / "work/lock")


async def test_a_chain_of_forks_that_keeps_changing_its_pid_is_ended(launch, each_sandbox):
    chain = python("for _ in range(3000):\n    if os.fork(): os._exit(0)\n    os.setsid()")
    before = set(descendants(os.getpid()))
    async with open_launcher() as launcher:
        await launcher.run(launch(f"{chain}\nsleep 0.1", each_sandbox))
        assert len(set(descendants(os.getpid())) - before) == 1  # The launcher.


async def test_a_cancelled_command_is_ended(launch, each_sandbox, tmp_path):
    async with open_launcher() as launcher, anyio.create_task_group() as tasks:
        tasks.start_soon(launcher.run, launch("flock lock sleep 100", each_sandbox))
        await anyio.to_thread.run_sync(eventually, lambda: is_locked(tmp_path / "work/lock"))
        tasks.cancel_scope.cancel()
    assert not is_locked(tmp_path / "work/lock")


async def test_in_namespaces_a_command_has_a_machine_of_its_own(run, namespaces):
    code = """
        import multiprocessing, pty, tempfile
        assert multiprocessing.Pool(2).map(abs, [-1]) == [1]
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            tempfile.TemporaryFile(dir=folder).write(b"x")
        server = socket.create_server(("localhost", 0))
        socket.create_connection(server.getsockname())
        server = socket.create_server("/tmp/socket", family=socket.AF_UNIX)
        socket.socket(socket.AF_UNIX).connect("/tmp/socket")
        assert os.isatty(pty.openpty()[1]) and "cpu0" in open("/proc/stat").read()
        print(os.getcwd())
    """
    assert (await run(python(code), namespaces))[1] == "/waggle/workspace\n"
    assert (await run("kill -TERM $$; sleep 9", namespaces))[0].status == -15


async def test_the_temporary_folders_hold_no_more_than_the_commands_memory(run, namespaces):
    assert "No space left" in (await run("head -c 60M /dev/zero > /tmp/big", namespaces, memory=50_000_000))[1]


@pytest.mark.parametrize(
    "attack",
    [
        "open('/proc/1/mem', 'rb')",  # The kernel allows this exactly if it would allow ptrace.
        "open('/proc/1/fd/5', 'w')",
        "assert ctypes.CDLL(None).mount(b'', b'../shown', b'', 0x1020, None) == 0",
        "os.chroot('/tmp')",
        "socket.socket(socket.AF_VSOCK)",
    ],
)
@pytest.mark.parametrize("name", ["landlock+namespaces", *slow("namespaces")])
async def test_the_first_process_of_its_namespaces_and_its_mounts_are_out_of_reach(run, name, attack):
    sandbox = await find_sandbox(name)
    require(sandbox.is_a_machine, f"no sandbox {name}: {sandbox.detail}")
    # Should the sandbox ever fail to make its namespaces, the attack must not meet the machine's own.
    ours = {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "mnt")}
    guard = f"""
        shared = [kind for kind, ours in {ours}.items() if os.readlink("/proc/self/ns/" + kind) == ours]
        if shared or os.readlink("/proc/self") != str(os.getpid()):
            raise SystemExit("it has no namespaces of its own")
        print("apart", flush=True)
    """
    first, *_, last = (await run(python(textwrap.dedent(guard) + attack), sandbox))[1].splitlines()
    assert first == "apart" and last.startswith(("PermissionError", "AssertionError"))


@pytest.mark.parametrize("call", ["prlimit64", "sched_setaffinity"])
def test_the_filter_keeps_a_command_from_slowing_the_first_process_of_its_namespaces(call):
    """The rule names that process by its id, which no decoy can have. So the rule is read, and the call is not made."""
    rules = seccomp._rules(seccomp.Needs(landlock_abi=6, is_apart=True))
    deciding = next(rule for rule in rules if call in rule.calls)
    assert (deciding.action, deciding.when) == (seccomp._DENY, (seccomp.Argument(0, 1),))


async def test_a_link_cannot_lead_a_change_of_dates_to_the_hosts_file_of_that_name(run, each_sandbox, tmp_path):
    before = (tmp_path / "decoy/secret").stat()
    await run("mkdir -p ../decoy; ln -s ../decoy/secret link; touch -d 2001-01-01 link ../decoy/secret", each_sandbox)
    assert (tmp_path / "decoy/secret").stat() == before


async def test_a_program_is_found_through_links_that_lie_in_no_readable_folder(each_sandbox, tmp_path):
    write(tmp_path, {"store/v1/tool": "#!/bin/sh\necho ran", "work/file": "", "bin/other": ""})
    (tmp_path / "store/v1/tool").chmod(0o755)
    (tmp_path / "current").symlink_to("store/v1")
    (tmp_path / "bin/tool").symlink_to("../current/tool")
    keys = Run(command="tool", readable=str(tmp_path / "current"), env={"PATH": str(tmp_path / "bin")})
    environment, work, printed = Environment(keys, None, tmp_path, each_sandbox), tmp_path / "work", tmp_path / "out"
    plain = Launch("tool", str(work), environment.variables(work, work), str(printed), str(printed), 60)
    async with open_launcher() as launcher:
        await launcher.run(environment.confine(plain, [work]))
    assert printed.read_text() == "ran\n"


async def test_memory_is_resident_memory_and_forks_share_theirs(run, sandbox):
    code = """
        import mmap, time
        reserved, used = mmap.mmap(-1, 2**31), os.urandom(60_000_000)
        os.fork(); os.fork(); time.sleep(0.3)
    """
    end, printed = await run(python(code), sandbox, memory=150_000_000)
    assert (end.status, end.limit) == (0, None), printed
    assert end.peak_memory > 60_000_000


async def test_a_program_that_is_being_started_does_not_double_its_parents_memory(run, sandbox):
    code = """
        used = os.urandom(60_000_000)
        os.mkfifo("gate")
        os.system("(sleep 0.5; : > gate) &")
        waits_at_the_gate = (os.POSIX_SPAWN_OPEN, 0, "gate", os.O_RDONLY, 0)
        os.waitpid(os.posix_spawn("/bin/true", ["true"], {}, file_actions=[waits_at_the_gate]), 0)
    """
    end, printed = await run(python(code), sandbox)
    assert end.status == 0, printed
    assert 60_000_000 < end.peak_memory < 120_000_000


@pytest.mark.parametrize(("alone", "overlaps"), [(True, False), (False, True)])
async def test_other_commands_pause_while_a_timed_one_runs(launch, sandbox, tmp_path, alone, overlaps):
    ticks = tmp_path / "work/ticks"

    async def tick():
        async with open_launcher() as launcher:
            await launcher.run(launch("while [ ! -e stop ]; do echo >> ticks; sleep 0.01; done", sandbox, "other"))

    async with anyio.create_task_group() as tasks, open_launcher() as launcher:
        tasks.start_soon(tick)
        await anyio.to_thread.run_sync(eventually, ticks.exists)
        await launcher.run(launch("sleep 0.1; wc -l < ticks; sleep 1; wc -l < ticks", sandbox, alone=alone))
        (tmp_path / "work/stop").touch()
    first, last = (tmp_path / "printed").read_text().split()
    assert (first != last) == overlaps


async def test_timed_commands_do_not_overlap(launch, sandbox, tmp_path):
    async def timed():
        async with open_launcher() as launcher:
            await launcher.run(launch("echo in >> log; sleep 0.2; echo out >> log", sandbox, alone=True))

    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(timed)
    assert (tmp_path / "work/log").read_text().split() == ["in", "out"] * 3


async def test_a_command_that_cannot_start_is_the_machines_fault(launch, sandbox):
    async with open_launcher() as launcher:
        with pytest.raises(SandboxError, match="could not be started"):
            await launcher.run(launch("true", sandbox)._replace(cwd="/no/such/folder"))
        with pytest.raises(SandboxError, match="could not be started"):
            await launcher.run(launch("true", sandbox)._replace(command="x" * 2**18))
        assert (await launcher.run(launch("exit 3", sandbox))).status == 3


@pytest.mark.parametrize("readable", ["task", "task/judge/part", "link"])
def test_a_readable_that_shows_the_judge_is_refused(tmp_path, readable):
    write(tmp_path, {"task/judge/part/key": "", "data/file": ""})
    (tmp_path / "link").symlink_to("task")
    secrets = {"the judge": tmp_path / "task/judge"}
    refuse_exposure(Run(command="x", readable=str(tmp_path / "data")), secrets)
    with pytest.raises(TaskError, match=r"could read the judge.*narrower"):
        refuse_exposure(Run(command="x", readable=str(tmp_path / readable)), secrets)


def test_a_judge_inside_the_interpreters_folder_and_a_readable_temporary_folder_are_refused(own_temporary_folder):
    with pytest.raises(TaskError, match="move that folder"):
        refuse_exposure(Run(command="x"), {"the judge": own_temporary_folder / sys.prefix / "task/judge"})
    with pytest.raises(TaskError, match="other jobs and agents"):
        refuse_exposure(Run(command="x", readable=str(own_temporary_folder)), {})
