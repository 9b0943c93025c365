"""Adds an owner or annotations to a copy of a manifest."""

from collections.abc import Mapping

from spark_kueue.controller.decision.plan import Ref
from spark_kueue.models.base import Object


def owner_reference(owner: Ref) -> Object:
    """Returns a controller reference to `owner`. Kueue follows such references from a pod up to its job."""
    return {
        "apiVersion": owner.kind.api_version,
        "kind": owner.kind.name,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def owned_by(owner: Ref, manifest: Object) -> Object:
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner_reference(owner)]}}


def annotated(manifest: Object, annotations: Mapping[str, str]) -> Object:
    combined = {**manifest["metadata"].get("annotations", {}), **annotations}
    return manifest | {"metadata": manifest["metadata"] | {"annotations": combined}}
