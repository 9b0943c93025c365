import json
from itertools import combinations

import pytest

from spark_kueue.controller.decision.plan import LONGEST_MESSAGE, Rejection
from spark_kueue.models.settings import REDACTED
from tests.kinds.scene import Scene


def told(conf, refusal):
    scene = Scene(conf)
    scene.step(rejection=Rejection(scene.step().steps[-1], 422, refusal))
    return scene.status["message"]


@pytest.mark.parametrize("quoted", [str, json.dumps, repr])
def test_a_secret_is_blanked_however_it_is_quoted(quoted):
    secret = """hunter"2'\\\nhunter"""
    message = told({"spark.my.token": secret}, f"Invalid value: {quoted(secret)}: too long")
    assert REDACTED in message and "hunter" not in message and message.endswith("too long")


def test_a_secret_across_the_end_of_the_message_leaves_no_part():
    secret = "hunter2" * LONGEST_MESSAGE
    assert told({"spark.my.token": secret}, f"Invalid value: {secret}").endswith(f"value: {REDACTED}")


def test_secrets_that_are_parts_of_the_marker_do_not_multiply_it():
    parts = {REDACTED[start:end] for start, end in combinations(range(len(REDACTED) + 1), 2)}
    conf = {f"spark.token{number}": part for number, part in enumerate(parts)}
    assert told(conf, f"bad {REDACTED} value").endswith(f": bad {REDACTED} value")


@pytest.mark.parametrize("spelling", ["hunter2&more", r"hunter2\u0026more"])
def test_a_secret_from_a_yaml_block_is_blanked_as_spark_and_go_spell_it(spelling):
    assert "hunter" not in told({"spark.my.password": "hunter2&more\n"}, f"no login with {spelling} here")
