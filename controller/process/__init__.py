"""The process around the control loop: leadership, watches, workers, health checks, logs and metrics."""
