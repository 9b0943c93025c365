"""Builds the Kubernetes objects of a Spark resource from its spec.

The builders are deterministic and never change their input, but their output may share nested values with it.
Bad input raises `SpecError`, whose message names the field and never quotes a property's value.
"""
