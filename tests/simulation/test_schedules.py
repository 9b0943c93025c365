import os
import subprocess
import sys

import pytest

from tests.simulation.contests import CONTESTS
from tests.simulation.process import OPERATOR
from tests.simulation.scenarios import SCENARIOS
from tests.simulation.schedules import CONTEST_EVERY, Schedule, random_schedule, run, sweep


@pytest.mark.parametrize("every", [11, pytest.param(1, marks=pytest.mark.heavy)], ids=["sample", "all"])
@pytest.mark.parametrize("scenario", [*SCENARIOS, *CONTESTS])
def test_every_fault_at_every_write_and_event(scenario, every):
    # The steps are primes, so that a sample has every kind of fault. A contest is too long to try them all.
    # Kubeflow's kind of schedule shares its decisions with the other kind, which meets every fault.
    step = 41 if scenario in CONTESTS else 5 if scenario.startswith("kubeflow_schedule") else 1
    schedules = sweep(scenario)[:: step * every]
    assert schedules
    for schedule in schedules:
        assert run(schedule).world.operator.faults_met, schedule


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_schedules(first, sample):
    for seed in sample(range(first, first + 100), every=3):
        run(random_schedule(seed))


@pytest.mark.parametrize("first", range(10, 70, 20))
def test_random_contests(first, sample):
    for number in sample(range(first, first + 20), every=5):
        run(random_schedule(number * CONTEST_EVERY))


def test_replaying_plans_does_not_change_a_run():
    for schedule in sweep("application-evicted")[::40]:
        decided_afresh = Schedule(schedule.scenario, schedule.faults)
        assert str(run(schedule).world.trace) == str(run(decided_afresh).world.trace)


def test_a_seed_gives_the_same_trace_in_another_process(pytestconfig):
    command = [sys.executable, "-m", "tests.simulation", "--trace", "--first", "7"]
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath, env=environment, text=True)
    assert f"{OPERATOR} creates" in printed
    assert printed == f"{run(random_schedule(7)).world.trace}\n"
