"""Lays out a job's attempts on one time axis."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from spark_kueue.client.explain import SETBACKS, Attempt
from spark_kueue.models.status import FINAL, STOPPING, Phase, State

_ACTIVITIES = {
    Phase.SUBMITTED: "waiting",
    Phase.SCHEDULED_TO_RESTART: "waiting",
    Phase.ADMITTED: "starting",
    Phase.RUNNING: "running",
    Phase.SUSPENDED: "suspended",
}


class Stretch(NamedTuple):
    activity: str
    seconds: float
    start: float  # In percent of the longest attempt, as is the width.
    width: float


class Step(NamedTuple):
    state: State
    elapsed: float  # Seconds since the attempt began.
    setback: bool


class Lane(NamedTuple):
    number: int | None
    stretches: list[Stretch]
    steps: list[Step]
    outcome: str  # How it ended, or "" while it goes on.


def lanes(attempts: Sequence[Attempt], now: datetime) -> list[Lane]:
    """Returns a lane for each attempt, the newest first."""
    ends = [*(each.states[0].last_transition_time for each in attempts[1:]), now][: len(attempts)]
    spans = [_spans(each.states, end) for each, end in zip(attempts, ends, strict=True)]
    longest = max((sum(seconds for _, seconds in each) for each in spans), default=0) or 1
    return [
        Lane(attempt.number, _stretches(own, longest), _steps(attempt.states), _outcome(attempt.states))
        for attempt, own in zip(attempts, spans, strict=True)
    ][::-1]


def _spans(states: Sequence[State], end: datetime) -> list[tuple[str, float]]:
    """Returns each activity with its seconds. The time after the attempt's end is left out."""
    ends = [*(each.last_transition_time for each in states[1:]), end]
    spans = [
        (activity, max((until - state.last_transition_time).total_seconds(), 0))
        for state, until in zip(states, ends, strict=True)
        if (activity := _ACTIVITIES.get(state.current_state_summary.phase))
    ]
    return [(name, sum(each[1] for each in same)) for name, same in groupby(spans, lambda each: each[0])]


def _stretches(spans: list[tuple[str, float]], longest: float) -> list[Stretch]:
    stretches, start = [], 0.0
    for activity, seconds in spans:
        stretches.append(Stretch(activity, seconds, start, 100 * seconds / longest))
        start += stretches[-1].width
    return stretches


def _steps(states: Sequence[State]) -> list[Step]:
    began = states[0].last_transition_time
    return [
        Step(
            each, (each.last_transition_time - began).total_seconds(), each.current_state_summary in SETBACKS
        )
        for each in states
    ]


def _outcome(states: Sequence[State]) -> str:
    last = next((each for each in reversed(states) if each.current_state_summary not in FINAL), None)
    if last is None or last.current_state_summary not in STOPPING | SETBACKS:
        return ""
    return last.reason or last.current_state_summary
