"""Compares a stored object with the manifest that it should match."""

from spark_kueue.models.quantity import quantity


def contains(live: object, wanted: object) -> bool:
    """Whether `live` has every value in `wanted`.

    The API server adds defaults, drops empty values and rewrites quantities, which is all ignored.
    """
    if isinstance(wanted, dict):
        found = live if isinstance(live, dict) else {}
        compared = wanted.keys() - {"apiVersion", "kind"}
        return all(contains(found.get(key), wanted[key]) for key in compared)
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(contains, live, wanted))
    if live is None:
        return not wanted
    return live == wanted or ((amount := quantity(str(live))) is not None and amount == quantity(str(wanted)))
