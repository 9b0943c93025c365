import pytest

from spark_kueue.controller.kueue import writes
from spark_kueue.controller.kueue.release import hold
from tests.kueue.samples import ADMITTED, NOW, job, stamp, workload

SPENT = "accumulatedPastExecutionTimeSeconds"
TIME_LIMIT = "MaximumExecutionTimeExceeded"


def conditions(patch):
    return {
        each["type"]: (each["status"] == "True", each["reason"])
        for each in patch.body["status"]["conditions"]
    }


def evicted(reason, more=None, **spec):
    return workload(ADMITTED | {"Evicted": (True, reason)} | (more or {}), status={SPENT: 5}, **spec)


@pytest.mark.parametrize(
    ("reason", "requeued"),
    [
        ("Preempted", (True, "Preempted")),
        ("NodeFailures", (True, "NodeFailures")),
        ("PodsReadyTimeout", (False, "PodsReadyTimeout")),
        ("AdmissionCheck", (False, "AdmissionCheck")),
        ("ClusterQueueStopped", (False, "ClusterQueueStopped")),
        ("LocalQueueStopped", (False, "LocalQueueStopped")),
        ("Deactivated", (False, "Deactivated")),
        ("DeactivatedDueToRequeuingLimitExceeded", (False, "Deactivated")),
    ],
)
def test_clearing_a_reservation(reason, requeued):
    patch = writes.clear_reservation(evicted(reason, {"PodsReady": (False, "WaitForRecovery")}), NOW)
    assert conditions(patch) == {
        "QuotaReserved": (False, "PendingEvaluation"),
        "Admitted": (False, "NoReservation"),
        "Evicted": (True, reason),
        "PodsReady": (False, "WaitForStart"),
        "Requeued": requeued,
    }
    status = patch.body["status"]
    assert (status["admission"], status["reclaimablePods"], status[SPENT]) == (None, None, 65)
    moved = {each["type"] for each in status["conditions"] if each["lastTransitionTime"] == stamp()}
    assert moved == {"QuotaReserved", "Admitted", "Requeued"}


@pytest.mark.parametrize("first_reason", [f"DeactivatedDueTo{TIME_LIMIT}", "Preempted"])
def test_after_the_time_limit_only_its_cause_is_kept(first_reason):
    over = evicted(first_reason, {"DeactivationTarget": (True, TIME_LIMIT)}, active=False)
    patch = writes.clear_reservation(over, NOW)
    assert patch.body["status"][SPENT] is None
    assert "DeactivationTarget" not in conditions(patch)
    assert conditions(patch)["Evicted"] == (True, f"DeactivatedDueTo{TIME_LIMIT}")


def test_a_hold_forgets_the_dispatch():
    checks = {"admissionChecks": [{"name": "dispatch", "state": "Ready"}]}
    (patch,) = hold(job(workload(status=checks)))
    assert conditions(patch)["QuotaReserved"] == (False, "OnHold")
    assert "Requeued" not in conditions(patch)
    assert [check["state"] for check in patch.body["status"]["admissionChecks"]] == ["Pending"]
    assert patch.body["status"]["clusterName"] is None


@pytest.mark.parametrize(
    ("reason", "written"),
    [("Pending", True), ("OnHold", False), ("Inadmissible", False), ("AdmissionGated", False)],
)
def test_a_hold_does_not_fight_kueue(reason, written):
    assert bool(hold(job(workload({"QuotaReserved": (False, reason)})))) == written


@pytest.mark.parametrize(
    ("before", "ready", "after"),
    [
        (None, False, None),
        (None, True, (True, "Started")),
        ((False, "WaitForStart"), True, (True, "Started")),
        ((True, "Started"), True, None),
        ((True, "Started"), False, (False, "WaitForRecovery")),
        ((False, "WaitForRecovery"), False, None),
        ((False, "WaitForRecovery"), True, (True, "Recovered")),
    ],
)
def test_readiness(before, ready, after):
    steps = writes.report_readiness(
        workload(ADMITTED | ({"PodsReady": before} if before else {})), ready, NOW
    )
    assert [conditions(step)["PodsReady"] for step in steps] == ([after] if after else [])


@pytest.mark.parametrize(
    ("granted", "reclaimed", "keep", "count"),
    [(10, 0, 0, 10), (4, 0, 0, 10), (4, 0, 3, 7), (4, 0, 4, None), (10, 7, 5, None), (10, 7, 2, 8)],
)
def test_reclaiming_counts_from_what_was_asked_and_only_grows(granted, reclaimed, keep, count):
    base = workload(
        count=10, granted=granted, status={"reclaimablePods": [{"name": "executor", "count": reclaimed}]}
    )
    counts = [
        step.body["status"]["reclaimablePods"][0]["count"] for step in writes.reclaim(base, "executor", keep)
    ]
    assert counts == ([count] if count else [])


def test_the_finalizer_goes_only_after_the_finish():
    finished, freed = writes.finish(workload(), "Failed", "why", NOW)
    assert conditions(finished)["Finished"] == (True, "Failed")
    assert freed.body == {"metadata": {"finalizers": []}}


@pytest.mark.parametrize("reason", ["Inadmissible", "Suspended", "Misconfigured"])
def test_a_stopped_or_missing_queue_blocks_under_each_of_kueues_names_for_it(reason):
    assert writes.is_blocked(workload({"QuotaReserved": (False, reason)}))
