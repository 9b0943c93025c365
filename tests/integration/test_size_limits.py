"""A resource within the size limits leaves room for its status in a real etcd."""

from bisect import bisect_left

import pytest

from spark_kueue.controller.spark.limits import check_size
from spark_kueue.models.base import SpecError

LARGEST_ANNOTATION = {"note": "x" * ((256 << 10) - len("note"))}


@pytest.mark.parametrize("character", ["語", "<"], ids=["multi-byte", "escaped"])
def test_the_largest_spec_with_the_largest_annotations_runs_to_its_end(character, tenant):
    def maps(length):
        return [{"name": "large", "data": {"text": character * length}}]

    def is_refused(length):
        try:
            check_size({"configMapSpecs": maps(length)})
        except SpecError:
            return True
        return False

    longest = bisect_left(range(1 << 20), True, key=is_refused) - 1000  # The rest of the spec needs room too.
    metadata, driver = {"annotations": LARGEST_ANNOTATION}, {"run_seconds": 0}
    tenant.submit(queue=None, executors=0, driver=driver, metadata=metadata, configMapSpecs=maps(longest))
    assert tenant.wait_phase("pi", "Succeeded")["status"]["driver"]["name"] == "pi-0-driver"
