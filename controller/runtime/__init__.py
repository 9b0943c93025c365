"""The generic parts of a Kubernetes controller, as in client-go. Nothing here knows Spark or Kueue."""
