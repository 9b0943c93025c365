import pytest
from pydantic import ValidationError

from e2e.sandbox.manifests import application
from spark_kueue.client.jobs import JobView
from spark_kueue.client.ui import history_link
from spark_kueue.controller.spark.history_server import history_url
from spark_kueue.models.settings import Settings

LINK = "https://history.example.com/history/pi-0/jobs/"
NO_LINKS = ["javascript:alert(1)", "file:///etc/passwd", "--help", "https://bank.example@example.com/"]
NO_LINKS += [
    "https://",
    "https://example.com/\n",
    'https://example.com/"><b>',
    "https://example.com\\x",
    " " + LINK,
]


def job(link, *states, previous=None):
    entries = [{"currentStateSummary": each, "lastTransitionTime": "2027-01-01T00:00:00Z"} for each in states]
    status = {
        "currentAttemptSummary": {"attemptInfo": {"id": 1}, "historyUrl": link},
        "stateTransitionHistory": {str(number): each for number, each in enumerate(entries)},
        "previousAttemptSummary": previous,
    }
    return JobView(application("pi", metadata={"namespace": "team", "uid": "1"}) | {"status": status})


@pytest.mark.parametrize("text", NO_LINKS)
def test_only_a_web_link_is_shown_or_can_be_set(text):
    assert history_link(job(text, "DriverStarted", "Failed")) is None
    with pytest.raises(ValidationError):
        Settings(history_server_url=text)


def test_an_attempt_whose_driver_never_started_gives_way_to_the_one_before():
    earlier = job(LINK, "DriverStarted", "Failed").status
    previous = {"historyUrl": LINK, "stateTransitionHistory": earlier.wire()["stateTransitionHistory"]}
    unstarted = "https://history.example.com/history/pi-1/jobs/", "DriverRequested", "DriverStartTimedOut"
    assert history_link(job(*unstarted)) is None
    assert history_link(job(*unstarted, previous=previous)) == LINK


@pytest.mark.parametrize(
    ("conf", "link"),
    [
        ({"spark.eventLog.enabled": "TRUE"}, LINK),
        ({"spark.eventLog.enabled": "false"}, None),
        ({}, None),
        ({"spark.eventLog.enabled": "true", "spark.master": "local[2]"}, None),
        ({"spark.eventLog.enabled": "true", "spark.master": "spark://shared:7077"}, None),
    ],
)
def test_only_an_attempt_that_logs_under_its_id_has_a_page(conf, link):
    assert (
        history_url(Settings(history_server_url="https://history.example.com/"), "team", conf, "pi-0") == link
    )
    assert history_url(Settings(), "team", conf, "pi-0") is None
