"""Runs Claude Code or Codex on the user's login, away from the repository, with no tools but those that we serve."""
