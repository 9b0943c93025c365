"""Spark Connect servers as ordinary applications, and PySpark sessions on them."""
