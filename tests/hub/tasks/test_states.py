"""What must hold of every transition, over seeded walks through the pure functions."""

import itertools
import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple, get_args

import pytest

from beespace.hub.tasks import states
from beespace.hub.tasks.steps import (
    Enter,
    HandOn,
    HoldBack,
    PastLandings,
    Plan,
    QueueLanding,
    Status,
    Step,
    TurnEnd,
    Work,
)
from beespace.protocol.agent_clis import CLI_NAMES
from beespace.protocol.errors import Refused
from beespace.protocol.task_turns import Outcome
from beespace.protocol.tasks import ACTIVE_TASKS, COMMAND, Cause, CauseOfRun, TaskState

COMMITS = [letter * 40 for letter in "abc"]
# For each event, the states that it leads from, and those that it can lead to.
EDGES = {
    "pause": {"queued": {"paused"}, "running": {"running"}, "paused": {"paused"}},
    "cancel": {"running": {"running"}} | {state: {"cancelled"} for state in ("queued", "paused", "done", "failed")},
    "resume": {state: {"queued"} for state in ("paused", "done", "failed", "cancelled")},
    "start": {"queued": {"running"}},
    "supply_key": {"paused": {"queued"}},
    "wake": {"done": {"queued"}},
    "end_turn": {"running": {"queued", "paused", "done", "failed", "cancelled"}},
}


class Transition(NamedTuple):
    event: str
    before: Status
    step: Step
    end: TurnEnd
    past: PastLandings

    @property
    def after(self):
        return self.step.status

    def effects(self, *kinds):
        return [effect for effect in self.step.effects if isinstance(effect, kinds)]


def random_plan(chance):
    programs = chance.choices([*CLI_NAMES, COMMAND], k=chance.choice([1, 1, 3]))
    stages = tuple({"agent": program, "model": None, "role": "developer"} for program in programs)
    fallback = tuple(chance.choices(CLI_NAMES, k=chance.randrange(4)))
    return Plan("abcdef", stages, len(stages) > 1, fallback, lands=chance.random() < 0.7)


def random_end(chance):
    outcome = chance.choice([*get_args(Outcome), "done", "done", "done", "done"])
    work = Work(chance.choice([*COMMITS, None]), chance.random() < 0.2, chance.choice([(), (), ("It lacks a file.",)]))
    return TurnEnd(outcome, chance.choice(["", "Why."]), chance.random() < 0.1, work)


def random_past(chance):
    cancelled, tried = (frozenset(chance.sample(COMMITS, chance.randrange(2))) for _ in range(2))
    return PastLandings(chance.random() < 0.2, chance.random() < 0.2, cancelled, tried)


def step_for(event, task, end, past, chance):
    match event:
        case "pause":
            return states.pause(task, "ann")
        case "cancel":
            return states.cancel(task, "ann", can_stop_landing=chance.random() < 0.3)
        case "resume":
            return states.resume(task, chance.choice([None, *CLI_NAMES]))
        case "start":
            return states.start(task)
        case "supply_key":
            return states.supply_key(task)
        case "wake":
            return states.wake(task, task.woken_seq + 1)
    return states.end_turn(task, end, past) if task.state == "running" else Step(task)


def walk(seed):
    chance = random.Random(seed)
    task = states.create(random_plan(chance)).status
    for event in chance.choices(list(EDGES), weights=[1, 1, 1, 5, 2, 4, 6], k=80):
        end = random_end(chance)
        past = random_past(chance)
        try:
            step = step_for(event, task, end, past, chance)
        except Refused:
            continue
        yield Transition(event, task, step, end, past)
        task = step.status


@pytest.fixture(scope="module")
def transitions():
    return [transition for seed in range(200) for transition in walk(seed)]


@pytest.fixture(scope="module")
def turn_ends(transitions):
    return [each for each in transitions if each.event == "end_turn" and each.before.state == "running"]


def test_the_walks_take_every_edge_and_no_other(transitions):
    taken = {(each.event, each.before.state, each.after.state) for each in transitions if each.step.effects}
    assert taken == {(event, start, end) for event in EDGES for start in EDGES[event] for end in EDGES[event][start]}
    assert {each.after.state for each in transitions} == set(get_args(TaskState))
    assert {each.after.cause for each in transitions} == {None, *get_args(Cause)} - set(get_args(CauseOfRun))


def test_nothing_changes_unannounced(transitions):
    for each in transitions:
        assert each.step.effects or each.after == each.before
        assert each.after.state == each.before.state or len(each.effects(Enter)) == 1


def test_a_task_that_stopped_short_has_a_cause_and_an_active_one_has_none(transitions):
    causes = {
        "paused": {"person", "key", "rate_limit", "no_credit", "bad_key", "restart", "error"},
        "failed": {"error", "deadline", "stalled", "limit"},
        "cancelled": {"person"},
        "done": {None, "error"},
    }
    for each in transitions:
        assert each.after.cause in causes.get(each.after.state, {None})
        assert each.after.wanted is None or each.after.state == "running"


def test_a_stop_that_a_person_asked_for_holds_however_the_turn_ends(transitions, turn_ends):
    for each in transitions:
        if each.before.wanted == "cancelled":
            assert "cancelled" in (each.after.wanted, each.after.state)
    for each in turn_ends:
        if each.before.wanted:
            assert (each.after.state, each.after.cause) == (each.before.wanted, "person")
            assert not each.effects(QueueLanding, HoldBack, HandOn)


@pytest.mark.parametrize("wanted", ["paused", "cancelled"])
def test_a_stop_that_a_run_asked_for_keeps_its_cause_however_the_turn_ends(turn_ends, wanted):
    for each, cause in zip(turn_ends, itertools.cycle(get_args(CauseOfRun))):
        if not each.before.wanted:
            stopping = states.halt(each.before, wanted, cause, "So.").status
            step = states.end_turn(stopping, each.end, each.past)
            assert (step.status.state, step.status.cause) == (wanted, cause)
            assert not any(isinstance(effect, QueueLanding) for effect in step.effects)


def test_only_a_person_sets_a_stopped_task_going(transitions):
    for each in transitions:
        if each.before.state not in ACTIVE_TASKS and each.after.state in ACTIVE_TASKS and each.event != "resume":
            assert each.before.state == "done" or each.before.cause == "key"


def test_turns_are_counted_as_they_start_and_stages_pass_one_at_a_time(transitions):
    for each in transitions:
        has_started = (each.before.state, each.after.state) == ("queued", "running")
        assert each.after.turn - each.before.turn == (1 if has_started else 0)
        if each.after.stage != each.before.stage:
            assert (each.after.stage, each.end.outcome) == (each.before.stage + 1, "done")
            if each.before.plan.stages[each.before.stage]["agent"] == COMMAND:
                assert each.before.cli == COMMAND


def test_only_whole_work_of_a_task_that_is_done_is_queued_to_land(turn_ends):
    queued = [each for each in turn_ends if each.effects(QueueLanding)]
    assert queued
    for each in queued:
        (landing,) = each.effects(QueueLanding, HoldBack)
        assert each.before.plan.lands
        assert (each.after.state, each.after.verdict) == ("done", "may_land")
        assert each.after.stage == len(each.after.plan.stages) - 1
        assert (each.end.outcome, each.end.lacked_hooks) == ("done", False)
        assert each.end.work == Work(landing.commit)
        assert landing.commit not in each.past.tried_commits
        assert landing.was_woken == (each.before.opening == "question")
        if landing.was_woken:
            assert (each.past.is_vetoed, each.past.is_held_back) == (False, False)
            assert landing.commit not in each.past.cancelled_commits


def test_work_that_was_to_land_is_never_passed_over_in_silence(turn_ends):
    for each in turn_ends:
        work = each.end.work
        if each.before.plan.lands and each.after.state == "done" and each.before.opening != "question":
            if work.concerns or not work.commit:
                (held_back,) = each.effects(HoldBack)
                assert all(concern in held_back.reason for concern in work.concerns)
            else:
                assert each.effects(QueueLanding) or work.is_unchanged or work.commit in each.past.tried_commits


@pytest.mark.parametrize("outcome", get_args(Outcome))
def test_with_no_person_every_task_comes_to_rest(outcome):
    """Though a question comes whenever it is done. Each wake may try each CLI once."""
    for seed in range(30):
        task = states.create(random_plan(random.Random(seed))).status
        turns = Counter()
        while task.state == "queued":
            task = states.start(task).status
            turns[task.stage, task.wakes, task.cli] += 1
            assert max(turns.values()) <= (states.MOST_LOST_PODS if outcome == "pod_lost" else 1)
            task = states.end_turn(task, TurnEnd(outcome), PastLandings()).status
            task = states.wake(task, task.woken_seq + 1).status
        assert task.wakes <= states.MOST_WAKES


def test_a_lost_pod_costs_no_repair_and_only_losses_in_a_row_pause_a_task():
    task = states.create(
        Plan("abcdef", ({"agent": "claude", "model": None, "role": "developer"},), False, (), True)
    ).status
    task = replace(task, opening="repair", repair="check", repairs=1)

    def after(task, outcome):
        return states.end_turn(states.start(task).status, TurnEnd(outcome), PastLandings()).status

    for _ in range(states.MOST_LOST_PODS - 1):
        task = after(task, "pod_lost")
    assert (task.state, task.opening, task.repairs, task.failed_repairs) == ("queued", "repair", 1, 0)
    assert after(task, "pod_lost").state == "paused"
    assert after(task, "error").lost_pods == 0


def test_a_resumed_task_keeps_its_model_only_with_its_cli():
    first, second, *_ = CLI_NAMES
    paused = replace(states.create(random_plan(random.Random(0))).status, state="paused", cli=first, model="large")
    choices = [(None, None), (first, None), (second, None), (second, "small")]
    assert [states.resume(paused, *choice).status.model for choice in choices] == ["large", "large", None, "small"]
