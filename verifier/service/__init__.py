"""Runs the verifier as a process that takes jobs from NATS and sends back their results."""
