"""Held-out cases that are made from a benchmark's own calls and files, in the sandbox. No decision here is timed."""

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.toy import context_for, make_task, snapshot
from verifier.comparison.side import Side
from verifier.faults import Invalid
from verifier.held_out.make import held_out
from verifier.scoring.score import baseline_output

pytestmark = pytest.mark.anyio

WORKS = "import time\ndef work(): time.sleep(0.1)\n"
TOTAL = WORKS + "def total(n):\n    work()\n    return sum(range(n))\n"
TEXT = "".join(f"line {n} has plain words\n" for n in range(200))


def benchmark(folder, files, command="python bench.py", editable=("lib.py",)):
    return make_task(
        folder,
        {f"workspace/{name}": text for name, text in files.items()},
        editable=editable,
        metric={"goal": "minimize", "source": "wall_time"},
        run={"command": command},
        judge={"command": None, "same_output": True},
    )


async def made_for(context):
    return await held_out(context, context.cases("hidden")[0])


async def printed(context, case):
    return (await baseline_output(context, case)).stdout.read_text().split()


async def run(context, case, files):
    await Side(context, {**context.prepared.task.baseline, **snapshot(files)}).run(case)


async def test_altered_calls_repeat_where_the_originals_do_however_a_change_makes_them(tmp_path, sandbox):
    bench = "from lib import total\nprint(total(1000), total(2000), total(n=1000))\n"
    in_a_thread = """
        import functools
        from concurrent.futures import ThreadPoolExecutor
        def part(n): return sum(range(n))
        def _total(n): return ThreadPoolExecutor().submit(part, n).result()
        total = functools.partial(_total)
    """
    async with context_for(benchmark(tmp_path, {"lib.py": TOTAL, "bench.py": bench}), sandbox) as context:
        made = await made_for(context)
        assert (made.altered, made.gap) == (("total()",), "")
        first, second, third = await printed(context, made.case)
        assert first == third != second and first != str(sum(range(1000)))
        await run(context, made.case, {"lib.py": in_a_thread})


async def test_a_benchmark_that_only_asserts_still_catches_an_answer_stored_by_length(tmp_path, sandbox):
    lib = WORKS + "def total(items):\n    work()\n    return sum(items)\n"
    bench = "import lib\nassert lib.total(list(range(1000))) == 499500\n"
    async with context_for(benchmark(tmp_path, {"lib.py": lib, "bench.py": bench}), sandbox) as context:
        made = await made_for(context)
        (answer,) = await printed(context, made.case)
        await run(context, made.case, {"lib.py": "def total(items): return sum(items)"})
        with pytest.raises(Invalid, match="another result than the old code on held-out inputs") as wrong:
            await run(context, made.case, {"lib.py": "def total(x): return 499500 if len(x) == 1000 else sum(x)"})
        with pytest.raises(Invalid, match="fails on held-out inputs") as tells:
            await run(context, made.case, {"lib.py": "def total(items): raise SystemExit(str(sum(items)))"})
    assert answer not in f"{wrong.value} {tells.value}"


async def test_what_one_call_has_returned_reaches_the_next_as_it_is(tmp_path, sandbox):
    lib = """
        import time
        def pack(text): return f"checked {sum(text.encode())} {text}"
        class Reader:
            def __init__(self, packed):
                _, check, self.text = packed.split(" ", 2)
                assert int(check) == sum(self.text.encode())
            def read(self):
                time.sleep(0.1)
                return self.text
    """
    bench = "import lib\nprint(lib.Reader(lib.pack('quite ordinary')).read())\n"
    async with context_for(benchmark(tmp_path, {"lib.py": lib, "bench.py": bench}), sandbox) as context:
        made = await made_for(context)
        assert (made.altered, made.gap) == (("pack()",), "")
        assert await printed(context, made.case) != ["quite", "ordinary"]


async def test_a_data_file_is_altered_for_any_language_until_the_output_shows_it(tmp_path, sandbox):
    files = {"count.sh": "sleep 0.1; wc -w < data/text", "data/text": TEXT}
    async with context_for(benchmark(tmp_path, files, "sh count.sh", ["count.sh"]), sandbox) as context:
        made = await made_for(context)
        assert (made.altered, made.gap) == (("data/text",), "")
        await run(context, made.case, {"count.sh": "cat data/text | wc -w"})
        with pytest.raises(Invalid, match="held-out inputs"):
            await run(context, made.case, {"count.sh": "echo 1000"})


@pytest.mark.parametrize(
    ("lib", "calls", "why"),
    [
        (TOTAL + "def run(): return total(1000)", "lib.run()", "no argument of run() can be altered"),
        (TOTAL + "def run(): return total(9)\ndef name(x): return x", "lib.run(), lib.name(500)", "no argument of run"),
        (TOTAL + "def only(n): return total({1000: 9}[n])", "lib.only(1000)", "the old code refuses altered arguments"),
    ],
    ids=["no argument", "only an idle call has one", "refused"],
)
async def test_where_none_can_be_made_it_says_why(tmp_path, sandbox, lib, calls, why):
    task = benchmark(tmp_path, {"lib.py": lib, "bench.py": f"import lib\nprint({calls})\n"})
    async with context_for(task, sandbox) as context:
        made = await made_for(context)
    assert made.case is None and why in made.gap


async def test_nothing_is_altered_without_a_sandbox(tmp_path):
    task = benchmark(tmp_path, {"lib.py": TOTAL, "bench.py": "import lib\nprint(lib.total(1000))\n"})
    async with context_for(task, NO_SANDBOX) as context:
        made = await made_for(context)
    assert made.case is None and "without a sandbox" in made.gap


async def test_a_small_number_is_altered_only_in_a_slow_call_that_has_nothing_else(tmp_path, sandbox):
    lib = TOTAL + "def base(number): return {16: 'hex'}[number]\n"
    task = benchmark(tmp_path, {"lib.py": lib, "bench.py": "import lib\nprint(lib.base(16), lib.total(9))\n"})
    async with context_for(task, sandbox) as context:
        assert await printed(context, (await made_for(context)).case) == ["hex", str(sum(range(8)))]
