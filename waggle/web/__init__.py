"""The dashboard, the report and the metrics: what a run shows over HTTP."""
