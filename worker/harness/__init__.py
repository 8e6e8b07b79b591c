"""The harness: mechanisms that spend fewer tokens, one to a file, behind the same few hooks."""
