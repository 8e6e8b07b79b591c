"""Shows a run in a browser or over HTTP: the dashboard, the report and the metrics."""
