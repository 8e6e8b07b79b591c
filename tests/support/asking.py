"""Asks the scripted model through the real client, with no run around it."""

import os
import time
from types import SimpleNamespace

from evidence_board.events import Model, Price
from evidence_board.transcripts import System, User
from worker.llm.client import ModelClient
from worker.llm.messages import definitions, to_messages
from worker.llm.sender import Request
from worker.tools.toolbox import TOOLS

PRICE = Price(input=1, output=5, cache_read=0.1, cache_write=1.25)
HEAD = System("Climb the hill."), User("You are g1-a1.")
PROTOCOLS = {
    "openai:scripted": "/v1",
    "openai-responses:gpt-6.1-terra": "/v1",
    "anthropic:claude-haiku-4-5": "",
    "google:gemini-3.8-flash": "",
    "openrouter:google/gemini-3.8-flash": "/v1",
    "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0": "",
}
DECOY_LOGINS = {
    "AWS_ACCESS_KEY_ID": "decoy-id",
    "AWS_SECRET_ACCESS_KEY": "decoy-key",
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
}


class Payer:
    """Grants everything, and checks that no bill passes its grant."""

    def __init__(self):
        self.grants, self.bills, self.overruns = [], [], []
        self.state = SimpleNamespace(plan=SimpleNamespace(time=600, grace=60), clock_began=time.time())

    def has_time_for(self, seconds):
        return True

    async def obtain_grant(self, usd, optional, seconds):
        self.grants.append(usd)
        return str(len(self.grants) - 1)

    async def settle(self, bill, transcript):
        self.bills.append(bill)
        if bill.usd > self.grants[int(bill.request)]:
            self.overruns.append(bill)


def client_of(server, name="openai:scripted", budget=100, path=None, **settings):
    url = server.origin + (PROTOCOLS.get(name, "") if path is None else path)
    return ModelClient(Model(name, url, **{"price": PRICE} | settings), "run", budget)


async def ask(client, payer=None, items=HEAD, **options):
    payer = payer or Payer()
    tools = definitions({"bash": TOOLS["bash"]})
    answer = await client.ask(Request(payer, "agent", to_messages(items, {}, None), tools, **options))
    await payer.settle(answer.bill, {})
    return answer


def at_first(*replies, then):
    """A script that gives these replies once each, and then always the same."""
    left = iter(replies)
    return lambda request: next(left, then)
