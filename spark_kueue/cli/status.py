"""`status`: prints where a job stands, why, and what to do."""

from collections.abc import Iterator

from spark_kueue.cli.defaults import default_lines
from spark_kueue.cli.documents import print_object
from spark_kueue.cli.terminal import Columns, say
from spark_kueue.client.defaults import applied_defaults
from spark_kueue.client.description import causes, job_facts, schedule_facts, total
from spark_kueue.client.explain import SETBACKS, explain
from spark_kueue.client.jobs import find_job
from spark_kueue.client.scheduling import is_schedule
from spark_kueue.client.session import Session
from spark_kueue.client.units import span
from spark_kueue.controller.kinds import engine_spec
from spark_kueue.models.status import State


async def show_status(session: Session, name: str, output: str | None) -> None:
    job = await find_job(session, name)
    if output:
        print_object(job.raw, output)
        return
    if is_schedule(job.raw):
        Columns(wrap=True, colour_column=1).print(schedule_facts(job))
        return
    explanation = await explain(session, job)
    quota = explanation.quota
    Columns(wrap=True, colour_column=1).print([*job_facts(job, quota), *causes(explanation)])
    if rows := [(role, *map(total, totals)) for role, totals in quota.pod_sets.items()]:
        say()
        Columns(wrap=True).print([("QUOTA", "ASKED", "GRANTED"), *rows])
    if applied := job.status.defaults and applied_defaults(engine_spec(job.raw), job.status.defaults):
        say()
        for line in default_lines(applied):
            say(line)
    for number, states in explanation.attempts:
        heading = "History" if number is None else f"Attempt {number}"
        say()
        say(f"{heading}, from {states[0].last_transition_time:%Y-%m-%d %H:%M:%S} UTC")
        Columns(indent="  ", wrap=True).print(_timeline(states))


def _timeline(states: list[State]) -> Iterator[tuple[str, str]]:
    for state in states:
        elapsed = (state.last_transition_time - states[0].last_transition_time).total_seconds()
        cause = f": {state.message}" if state.current_state_summary in SETBACKS and state.message else ""
        yield f"+{span(elapsed)}", f"{state.current_state_summary}{cause}"
