from unittest.mock import Mock

from spark_kueue.controller.decision.memo import Memo


def test_equal_arguments_share_a_result_and_others_do_not():
    memo, first, second = Memo(), Mock(side_effect=lambda conf: [conf]), Mock(return_value="other")
    result = memo.call(first, {"key": "a"})
    assert memo.call(first, {"key": "b"}) == [{"key": "b"}]
    assert memo.call(first, {"key": "a"}) is result
    assert (first.call_count, memo.call(second, {"key": "a"})) == (2, "other")
