import codecs
import itertools

import pytest

from spark_kueue.controller.config.configuration import (
    ConfigurationError,
    as_properties,
    lease_timing,
    load_settings,
    overridden,
)
from spark_kueue.controller.config.live_settings import watched_namespaces
from spark_kueue.models.settings import IGNORED, PREFIX, REDACTED, Settings


def prefixed(properties):
    return {PREFIX + key: str(value) for key, value in properties.items()}


def load(properties):
    complaints = []
    return load_settings(None, prefixed(properties), complaints.append), complaints


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "utf-16"), (b"", "latin-1")]
)
def test_a_file_is_read_as_people_save_it_and_the_command_line_wins(tmp_path, mark, encoding):
    text = (
        f"{PREFIX}watchedNamespaces = a, \\\r\n  b \r\n# Café\r\n"
        f"{PREFIX}kueue.enabled: FALSE \r\n{PREFIX}name=file\r\n"
    )
    (file := tmp_path / "operator.properties").write_bytes(mark + text.encode(encoding))
    settings = load_settings(file, prefixed({"name": "flag"}), pytest.fail)
    assert (settings.watched_namespaces, settings.kueue_enabled, settings.name) == (("a", "b"), False, "flag")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (PREFIX + "watchedNamespace", "watchedNamespaces"),
        (PREFIX + "leaderelection.enable", "leaderElection.enabled"),
        (PREFIX + "parallelism", "reconciler.parallelism"),
        ("spark.k8s.operator.kueue.enabled", "kueue.enabled"),
    ],
)
def test_an_unknown_key_is_reported_with_the_nearest_real_one(typed, meant):
    load_settings(None, {typed: "secret"}, (complaints := []).append)
    assert complaints == [f"Ignoring {typed!r}: there is no such property; did you mean {PREFIX}{meant}?"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("kueue.enabled", "maybe"),
        ("metrics.port", "70000"),
        ("metrics.path", "no-slash"),
        ("events.minIntervalSeconds", "nan"),
        ("events.excludedReasons", "Fine,(open"),
    ],
)
def test_an_invalid_value_is_reported_once_and_costs_only_itself(key, value):
    settings, (complaint,) = load({key: value, "name": "mine"})
    assert PREFIX + key in complaint
    assert settings.model_dump() == load({"name": "mine"})[0].model_dump()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("reconciler.labelSelector", "a in b"),
        ("watchedNamespaces", "a b"),
        ("leaderElection.enabled", "true # for the standby"),
        ("kueue.manageJobsWithoutQueueName", "ture"),
        ("podTemplates.allowedUrlPrefixes", "https://good.example/,https://bad.example:80a/"),
        ("podTemplates.allowedUrlPrefixes", "bad.example/templates"),
    ],
)
def test_a_mistake_in_a_vital_key_stops_the_start(key, value):
    with pytest.raises(ConfigurationError, match=key):
        load({key: value})


def test_apaches_other_keys_are_accepted_in_silence():
    assert load(dict.fromkeys(itertools.chain(*IGNORED.values()), "1"))[1] == []


@pytest.mark.parametrize(
    ("text", "expected"), [("", {""}), ("*", {""}), ("a,*", {""}), (" a, b,,a", {"a", "b"})]
)
def test_watched_namespaces(text, expected):
    assert watched_namespaces(load({"watchedNamespaces": text})[0]) == expected


def test_only_valid_values_of_live_keys_override():
    base, complaints = Settings(watched_namespaces=("a",), events_min_interval_seconds=7), []
    changes = {
        "events.enabled": "false",
        "watchedNamespaces": "",
        "events.minIntervalSeconds": "x",
        "name": "n",
    }
    assert overridden(base, prefixed(changes), complaints.append) == base.replace(events_enabled=False)
    assert len(complaints) == 2 and "without a restart" in complaints[1]


def test_secrets_are_hidden_from_the_logged_settings():
    shown = as_properties(
        load({"name": "my-token", "podTemplates.allowedUrlPrefixes": "https://me:pw@a/"})[0]
    )
    assert shown[PREFIX + "name"] == shown[PREFIX + "podTemplates.allowedUrlPrefixes"] == REDACTED
    assert shown[PREFIX + "kueue.enabled"] == "true"


def test_every_lease_timing_that_apache_takes_is_taken():
    names = ("leaseDurationSeconds", "renewDeadlineSeconds", "retryPeriodSeconds")
    assert lease_timing(Settings()) == (15, 10, 2)
    for given in itertools.product((None, 1, 2, 5, 10, 12, 15, 30, 100, 121, 170, 600), repeat=3):
        duration, renew, retry = (value or usual for value, usual in zip(given, (180, 120, 5), strict=True))
        if retry < renew < duration:
            chosen = {
                f"leaderElection.{name}": value for name, value in zip(names, given, strict=True) if value
            }
            timing = lease_timing(load(chosen)[0])
            assert all(value in (None, used) for value, used in zip(given, timing, strict=True))


def test_a_lease_that_would_end_before_its_renewal_is_refused():
    with pytest.raises(ConfigurationError, match="less than the next"):
        lease_timing(Settings(lease_duration_seconds=10, renew_deadline_seconds=10))
