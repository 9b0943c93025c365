"""The public library, a thin layer on `spark_kueue.client`. Users import its names from `spark_kueue`.

Each operation is written once, in `AsyncClient` or `AsyncJob`. `Client` and `Job` run those on a background
event loop.
"""
