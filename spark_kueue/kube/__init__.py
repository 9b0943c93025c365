"""Talks to Kubernetes: credentials, HTTP and YAML. The operator and the client share it."""
