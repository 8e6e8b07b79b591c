"""Lists the assistants, by the names that `--agent` takes."""

from worker.agents.outside.assistants.base import Assistant
from worker.agents.outside.assistants.claude import ClaudeCode
from worker.agents.outside.assistants.codex import Codex

ASSISTANTS: dict[str, Assistant] = {"claude": ClaudeCode(), "codex": Codex()}
