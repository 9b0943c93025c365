from unittest.mock import Mock

from spark_kueue.controller.decision.call_cache import CallCache


def test_equal_arguments_share_a_result_and_others_do_not():
    cache, first, second = CallCache(), Mock(side_effect=lambda conf: [conf]), Mock(return_value="other")
    result = cache.call(first, {"key": "a"})
    assert cache.call(first, {"key": "b"}) == [{"key": "b"}]
    assert cache.call(first, {"key": "a"}) is result
    assert (first.call_count, cache.call(second, {"key": "a"})) == (2, "other")


def test_a_spec_that_is_edited_again_and_again_does_not_fill_the_cache():
    cache, parse = CallCache(), Mock()
    for generation in (1, 2, 3, 4, 4, 1):
        cache.call(parse, {"generation": generation})
    assert [call.args[0]["generation"] for call in parse.call_args_list] == [1, 2, 3, 4, 1]
