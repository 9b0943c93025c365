"""Submits, follows and explains Spark jobs. It returns data and never prints.

The command line is a thin layer on this package. Importing it changes no global state, and it runs on the
caller's event loop.
"""
