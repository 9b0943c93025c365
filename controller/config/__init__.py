"""Reads the operator's settings, and the pod template files that jobs name."""
