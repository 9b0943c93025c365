"""The Workload of a deleted resource holds its quota for that resource's pods, and for no others."""

from dataclasses import replace

import pytest

from spark_kueue.controller.kueue.release import release_orphans
from spark_kueue.controller.lifecycle.job import no_hidden_pods
from tests.kueue.samples import NOW, job, pod, stamp, workload

EXECUTOR = pod("e1", "base")
UNNAMED = replace(EXECUTOR, workload=None)


@pytest.mark.parametrize(
    ("left", "held"),
    [
        (EXECUTOR, True),
        (UNNAMED, True),
        (replace(UNNAMED, role="driver", owner_uid="pi"), True),
        (pod("e1", "base", deadline=-299), True),
        (pod("e1", "base", deadline=-300), False),
        (pod("e1"), False),
        (replace(EXECUTOR, phase="Failed"), False),
        (replace(UNNAMED, role="driver", owner_uid="another"), False),
        (replace(UNNAMED, owner_kind="ReplicaSet"), False),
        (replace(UNNAMED, role="", owner_kind="StatefulSet"), False),
    ],
)
def test_which_pods_hold_it(left, held):
    base = workload()
    orphan = base.replace(metadata=base.metadata.replace(deletion_timestamp=stamp()))
    snapshot = replace(job().snapshot, resource=None, workloads=[orphan], pods=[left])
    assert bool(release_orphans(snapshot, no_hidden_pods(snapshot), NOW).steps) != held
