"""The client against llama.cpp's real server."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.real_model import llama_server
from evidence_board.transcripts import User
from tests.support.asking import HEAD, Payer, ask, client_of
from tests.support.command import require
from tests.support.random_model import write_random_model
from worker.llm.failures import ContextFull

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
WINDOW = 4096


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    program = shutil.which("llama-server", path=Path(sys.prefix, "llama.cpp/bin")) or shutil.which("llama-server")
    require(program, "no llama-server")
    write_random_model(file := tmp_path_factory.mktemp("llama") / "random.gguf")
    with llama_server(str(file), WINDOW, program) as url:
        yield SimpleNamespace(origin=url.removesuffix("/v1"))


async def test_it_tells_its_window_streams_counts_caches_and_keeps_to_the_room(llama):
    client, payer = client_of(llama, max_reply=1000), Payer()
    first, second = await ask(client, payer), await ask(client, payer)
    assert (client.served_window.server, client.served_window.tokens) == ("llama.cpp", WINDOW)
    assert (first.response.finish_reason, first.bill.tokens.output, first.bill.estimated) == ("length", 1000, False)
    assert second.bill.tokens.cache_read > 0 and client.quirks.streams
    assert len(payer.bills) == 2 and not payer.overruns


async def test_its_overflow_is_known_for_one_and_costs_nothing(llama):
    payer = Payer()
    with pytest.raises(ContextFull):
        await ask(client_of(llama), payer, [*HEAD, User("x" * WINDOW)], tokens=100)
    assert [bill.usd for bill in payer.bills] == [0]
