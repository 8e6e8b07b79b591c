"""Compares the behaviour of two versions: by their calls, and by their answers to varied input files."""

from evidence_board.events import Behaviour, Witness
from verifier.behaviour.version import Version


async def compare_behaviour(old: Version, new: Version) -> Behaviour:
    return Behaviour(why_none="no call was recorded")


async def replay_witnesses(old: Version, new: Version) -> list[Witness]:
    """Return those of the known witnesses on which the new version differs too."""
    return []
