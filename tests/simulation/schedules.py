"""A schedule is a scenario with its faults, surprises and timing. Running it twice gives the same trace."""

import gc
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from random import Random

from structlog.testing import capture_logs

from spark_kueue.controller import kinds
from spark_kueue.controller.decision.plan import Plan
from tests.simulation.at_rest import check_at_rest, check_nothing_is_left
from tests.simulation.clock import Clock, fail
from tests.simulation.contests import CONTESTS, random_contest
from tests.simulation.invariants import Invariant, require
from tests.simulation.objects import granted
from tests.simulation.pace import Pace
from tests.simulation.process import WRITE_FAULTS
from tests.simulation.scenarios import REST, SCENARIOS, SURPRISES
from tests.simulation.shortcuts import remembering_builders
from tests.simulation.world import World

# Longer than every timeout and back-off, and shorter than the reminder that a waiting resource sends.
_QUIET_SECONDS = 3000
_MOST_STEPS = 4_000
# A contest has more pods and no readiness timeouts. Its starved jobs keep looking, so silence is costly.
_QUIET_SECONDS_OF_CONTEST = 400
_MOST_STEPS_OF_CONTEST = 40_000
_RANDOM_CONTEST = "contest-random"
CONTEST_EVERY = 50  # The seeds of random contests are the multiples of this. One costs as much as 30 others.


@dataclass(frozen=True)
class Schedule:
    scenario: str
    faults: dict[int, int] = field(default_factory=dict)  # From a point's number to which of its faults.
    surprises: dict[int, str] = field(default_factory=dict)  # By the point that they follow.
    seed: int | None = None  # Without one, timing is regular and the scenario's conditions are binding.
    known_plans: Sequence[Plan] = field(default=(), repr=False)  # Those of the run without faults.
    decide: Callable = field(default=kinds.decide, repr=False)  # Tests plant bugs here.

    @property
    def is_contest(self):
        return self.scenario not in SCENARIOS

    def story(self, world):
        if self.scenario == _RANDOM_CONTEST:
            return random_contest(world, Random(f"contest {self.seed}"))
        return (SCENARIOS | CONTESTS)[self.scenario](world)


class Failure(AssertionError):
    """Its cause is the Violation, or the operator's own exception."""

    def __init__(self, schedule, cause, trace):
        self.summary = f"{type(cause).__name__}: {cause}"
        again = "" if schedule.seed is None else f"\nAgain: make simulate FIRST={schedule.seed} COUNT=1"
        super().__init__(f"{schedule}\n{trace}\n{self.summary}{again}")


def sweep(scenario, decide=kinds.decide):
    """Each fault at each request and at each watch event of the scenario's undisturbed run."""
    undisturbed = run(Schedule(scenario, decide=decide))
    return [
        Schedule(scenario, {number: choice}, known_plans=undisturbed.plans, decide=decide)
        for number, faults in enumerate(undisturbed.points)
        for choice in range(len(faults))
    ]


def random_schedule(seed):
    random = Random(f"schedule {seed}")
    if seed % CONTEST_EVERY == 0:
        return _random_contest(seed, random)
    scenario = random.choice(list(SCENARIOS))
    moments = _moments(random, _number_of_points(scenario))
    faults = {next(moments): random.randrange(len(WRITE_FAULTS)) for _ in range(random.randint(1, 5))}
    surprises = {next(moments): random.choice(list(SURPRISES)) for _ in range(random.randint(0, 4))}
    return Schedule(scenario, faults, surprises, seed)


def _random_contest(seed, random):
    """A third have no faults, so that the checks allow the operator no more than its usual time."""
    moments = _moments(random, random.choice((200, 500, 1500)))
    faults = {next(moments): random.randrange(len(WRITE_FAULTS)) for _ in range(random.choice((0, 4, 12)))}
    surprises = {next(moments): random.choice(list(SURPRISES)) for _ in range(random.choice((0, 0, 1, 3)))}
    return Schedule(_RANDOM_CONTEST, faults, surprises, seed)


def _moments(random, points):
    """Most lie close together, since it takes two or three things at once to open a race."""
    centre = random.randrange(points)
    while True:
        yield abs(centre + random.randint(-3, 3)) if random.random() < 0.6 else random.randrange(points)


@cache
def _number_of_points(scenario):
    return len(run(Schedule(scenario)).points)


def run(schedule):
    """Returns the finished Run, or raises a Failure."""
    gc.disable()  # A run makes many short-lived objects, and one collection afterwards is far cheaper.
    try:
        with Clock() as clock, capture_logs([_fail_on_logged_error]):
            current = Run(schedule, clock)
            try:
                current.play()
            except Exception as cause:
                raise Failure(schedule, cause, current.world.trace) from cause
            finally:
                current.world.operator.stop()
        return current
    finally:
        gc.enable()


def _fail_on_logged_error(_, level, entry):
    """The operator survives an object that it cannot read, and only logs it."""
    if level in ("error", "exception"):
        fail(sys.exception() or AssertionError(entry))
    return entry


class Run:
    def __init__(self, schedule, clock):
        self._schedule, self._clock = schedule, clock
        self._pace = Pace(None if schedule.seed is None else Random(schedule.seed))
        self.world = World(clock, self._pace, schedule.faults, self._decide)
        self._thinking_time = self._pace.of("user")
        self._steps_left = _MOST_STEPS_OF_CONTEST if schedule.is_contest else _MOST_STEPS
        self._quiet_seconds = _QUIET_SECONDS_OF_CONTEST if schedule.is_contest else _QUIET_SECONDS
        self._active_at = 0.0
        self.world.server.listeners[None].append(self._note)
        # What the scenario went through: the points of fault, and the operator's plans.
        self.points, self.plans = (), []

    def play(self):
        with remembering_builders():
            self._play()

    def _decide(self, snapshot, now):
        """Until its fault, a run repeats the plans of the undisturbed one, which saves time."""
        known, decide = self._schedule.known_plans, self._schedule.decide
        replays = known and not self.world.operator.faults_met
        self.plans.append(known[len(self.plans)] if replays else decide(snapshot, now))
        return self.plans[-1]

    def _play(self):
        world, server = self.world, self.world.server
        world.operator.on_point = self._at_point
        world.operator.start()
        for condition in self._schedule.story(world):
            self._wait_for(condition)
            server.author = "user"
        self._rest()
        self.points = list(world.operator.points)
        server.author = "user"
        world.clear()
        self._rest()
        check_nothing_is_left(world)

    def _wait_for(self, condition):
        if isinstance(condition, int | float):
            self._pause(condition)
        elif self._pace.pick(*[False] * 7, True):  # An impatient user.
            self._pause()
        elif condition is REST:
            self._rest()
        elif self._run_until(condition):
            self._pause()
        else:
            check_at_rest(self.world)
            binding = self._schedule.seed is None
            require(
                not binding, Invariant.SETTLES, f"the scenario waits in vain for {condition.__qualname__}"
            )

    def _pause(self, seconds=None):
        over = []
        self._clock.call_later(self._thinking_time() if seconds is None else seconds, over.append, True)
        self._run_until(lambda: over)

    def _rest(self):
        self._run_until(lambda: False)
        check_at_rest(self.world)

    def _run_until(self, condition):
        """False if everything has come to rest first."""
        self._active_at = self._clock.seconds
        while not condition():
            self._steps_left -= 1
            require(self._steps_left, Invariant.SETTLES, "the operator never comes to rest")
            if not self._clock.step(self._at_rest_from() - self._clock.seconds):
                return False
        return True

    def _note(self, change):
        """In a StrictFIFO queue, waiting extras step aside each minute for ever, which counts as rest."""
        holds_quota = change.kind == "Workload" and granted(change.new)
        if holds_quota or change.kind == "Pod" or not self.world.kueue.queue.is_strict:
            self._active_at = change.seconds

    def _at_rest_from(self):
        """Returns the time at which all is at rest, if nothing is written until then."""
        quiet_since = max(self._active_at, *(end for _, end in self.world.operator.spells), 0)
        return (quiet_since + self._quiet_seconds) // 60 * 60 + 55  # Just before they step aside.

    def _at_point(self, number):
        if not self.world.kueue.queue.is_strict:  # Also a request that changes nothing breaks the silence.
            self._active_at = self._clock.seconds
        if not self.points and (surprise := self._schedule.surprises.get(number)):  # Not while clearing up.
            self._clock.call_later(self._pace.pick(0, 0, 0.002, 0.02, 1), self._surprise, surprise)

    def _surprise(self, name):
        self.world.trace.note(f"SURPRISE: {name}")
        self.world.server.author = "someone"
        if self.world.jobs and not self.world.operator.clock_error:
            SURPRISES[name](
                self._pace.pick(*self.world.jobs) if self._schedule.is_contest else self.world.jobs[-1]
            )
