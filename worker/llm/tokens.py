"""Estimates how many tokens a text takes, without a provider's tokenizer."""

from evidence_board.transcripts import Item, Reply

CHARACTERS_PER_TOKEN = 3.2
TOKENS_PER_BLOCK = 25


def tokens_in(*items: Item) -> int:
    """Estimate the tokens in the items. For code, this is within a few percent of what Anthropic bills."""
    total = 0
    for item in items:
        blocks = [item.text] if item.text else []
        if isinstance(item, Reply):
            blocks += [call.name + call.arguments for call in item.calls]
            total += item.reasoning_tokens
        total += round(sum(map(len, blocks)) / CHARACTERS_PER_TOKEN) + TOKENS_PER_BLOCK * len(blocks)
    return total
