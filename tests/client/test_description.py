from e2e.sandbox.manifests import application
from e2e.sandbox.schedules import schedule_of
from spark_kueue.client.description import schedule_facts
from spark_kueue.client.jobs import JobView


def test_a_schedule_without_a_spec_is_described():
    metadata = {"namespace": "team", "name": "odd", "uid": "1", "creationTimestamp": "2027-01-01T00:00:00Z"}
    schedule = schedule_of(application("odd")) | {"metadata": metadata, "status": {"reason": "spec: missing"}}
    del schedule["spec"]
    assert schedule_facts(JobView(schedule))[1:] == [("Phase:", "New"), ("Why:", "spec: missing")]
