"""Keeps a run on NATS: its log, its objects, the job queues and the heartbeats."""
