"""Asks a model outside any agent's conversation, for an answer of a given form."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydantic import ValidationError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolDefinition

from evidence_board.transcripts import Call, Item, Reply, Result, Turn, User
from worker.llm.arguments import Arguments, show_faults
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply
from worker.llm.messages import reply_in, to_messages
from worker.llm.sender import Payer, Request
from worker.llm.tokens import tokens_in

Form = TypeVar("Form", bound=Arguments)
TOOL = "answer"


async def ask_once(
    client: ModelClient,
    payer: Payer,
    purpose: str,
    items: Sequence[Item],
    originals: dict[str, ModelResponse],
    form: type[Arguments] | Mapping[str, type[Arguments]],
    known: int = 0,
) -> Reply:
    """Send one request that offers the form as its only tool, or several by name. Settle it, and return the reply.

    `originals` holds the responses behind the replies among the items, and gains this one. The first `known` items are
    in the transcript already.
    """
    tools = [
        ToolDefinition(name=name, description=each.description(), parameters_json_schema=each.parameters())
        for name, each in (form if isinstance(form, Mapping) else {TOOL: form}).items()
    ]
    messages, patient = to_messages(items, originals, None), purpose not in ("advisor", "breaker")
    answer = await client.ask(Request(payer, purpose, messages, tools, patient=patient, tokens=tokens_in(*items)))
    reply = reply_in(answer.response)
    originals[reply.id] = answer.response
    turn = Turn(
        purpose=purpose, thread=purpose, kept=known, sent=tuple(items[known:]), reply=reply, tokens=answer.bill.tokens
    )
    await client.settle(payer, answer.bill, turn)
    return reply


async def consult(
    client: ModelClient, payer: Payer, purpose: str, items: Sequence[Item], form: type[Form], context: object = None
) -> Form:
    """Return the model's answer in the given form.

    The model is told once what is wrong with its answer. A second invalid answer raises `BadReply`. `context` goes to
    the form's validators.
    """
    items, originals = list(items), dict[str, ModelResponse]()
    for _ in range(2):
        reply = await ask_once(client, payer, purpose, items, originals, form)
        try:
            return parse(form, reply.calls, context)
        except ValueError as problem:
            fault = f"That is not valid: {problem}. Call `{TOOL}` again."
        if reply.text or reply.calls:
            items.append(reply)
        if reply.calls:
            items += [Result(call, fault) for call in reply.calls]
        else:
            items.append(User(fault))
    raise BadReply(fault.partition(". Call")[0].replace("That is", "its answer was", 1))


def parse(form: type[Form], calls: Sequence[Call], context: object = None) -> Form:
    """Return the form that a reply's one call has filled in. Raise ValueError, saying what is wrong, otherwise."""
    if [call.name for call in calls] != [TOOL]:
        raise ValueError(f"it must be one call of `{TOOL}`")
    try:
        return form.model_validate_json(calls[0].arguments, context=context)
    except ValidationError as problem:
        raise ValueError(show_faults(problem)) from None
