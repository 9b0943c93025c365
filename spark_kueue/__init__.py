"""Runs Spark applications and clusters on Kubernetes within Kueue's quotas."""
