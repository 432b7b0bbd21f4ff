"""The operator's side of the gateway: the dashboard, its API and the metrics."""
