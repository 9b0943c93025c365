"""Whether a stored object has everything that a manifest asks for."""

from spark_kueue.models.quantity import quantity


def contains(live: object, wanted: object) -> bool:
    """Allows for the API server, which adds defaults, drops empty values and respells quantities."""
    if isinstance(wanted, dict):
        found = live if isinstance(live, dict) else {}
        return all(
            contains(found.get(key), value)
            for key, value in wanted.items()
            if key not in ("apiVersion", "kind")
        )
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    if live is None:
        return not wanted
    return live == wanted or (
        quantity(str(live)) is not None and quantity(str(live)) == quantity(str(wanted))
    )
