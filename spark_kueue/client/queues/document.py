"""Turns a queue's view into plain data. Amounts are numbers in their resource's unit: cores, or bytes."""

from spark_kueue.client.queues.views import Entry, QueueView
from spark_kueue.models.base import Object


def as_document(view: QueueView) -> Object:
    """Returns the view for JSON or YAML. What is hidden from the user is None."""
    state = view.state
    return {
        "clusterQueue": state.name,
        "queueingStrategy": state.strategy,
        "cohort": state.cohort,
        "localQueues": [{"namespace": namespace, "name": name} for namespace, name in view.local_queues],
        "quota": [
            {
                "flavor": each.flavor,
                "resource": each.resource,
                "used": _number(each.used),
                "nominal": _number(each.nominal),
                "borrowed": _number(each.borrowed),
                "borrowingLimit": _number(each.borrowing_limit),
            }
            for each in state.quota
        ],
        "holders": list(map(_entry, view.holders)),
        "waiting": [
            {"position": each.position, **_entry(each), "extra": each.is_extra} for each in view.waiting
        ],
        "orderFrom": "VisibilityAPI" if view.reported else "Rules",
        "positionsExact": view.exact,
        "notes": view.notes,
    }


def _entry(entry: Entry) -> Object:
    owner, size = entry.owner, entry.size
    return {
        "namespace": owner.namespace,
        "kind": owner.kind,
        "name": owner.name,
        "localQueue": entry.local_queue,
        "priority": entry.priority,
        "since": entry.since,
        "pods": size and size.pods,
        "resources": size and {name: _number(amount) for name, amount in sorted(size.amounts.items())},
        "flavors": size and sorted(size.flavors),
        "reason": entry.reason,
        "message": entry.message,
    }


def _number(thousandths: int | None) -> float | None:
    if thousandths is None:
        return None
    whole, rest = divmod(thousandths, 1000)
    return thousandths / 1000 if rest or whole >= 2**63 else whole  # JSON's encoder takes 64 bits at most.
