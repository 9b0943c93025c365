import random

import pytest

from spark_kueue.controller.runtime.store import Listing, Store
from spark_kueue.models.kinds import POD
from tests.runtime.stand_ins import Recording, pod, relist


@pytest.fixture
def store():
    return Recording()


@pytest.fixture
def scope(store):
    scope = store.open("a", "")
    relist(store, scope, 10, pod("x", 5))
    store.news()
    return scope


def test_a_namespace_has_a_problem_until_it_is_listed(store):
    assert store.problem("a") == "not watched"
    scope = store.open("a", "")
    assert store.problem("a") == "not listed yet"
    relist(store, scope, 1)
    assert (store.problem("a"), store.problem("b")) == (None, "not watched")


def test_a_deletion_carries_the_final_object(store, scope):
    store.observe(scope, "DELETED", pod("x", 11))
    assert store.news() == [("x@11", None)]
    assert store.get("a", "x") is None


def test_a_bookmark_moves_the_version_and_wakes_nobody(store, scope):
    store.observe(scope, "BOOKMARK", {"metadata": {"resourceVersion": "99"}})
    assert (scope.version, store.news()) == (99, [])


def test_a_relist_announces_only_differences_and_a_new_uid_is_another_object(store, scope):
    relist(store, scope, 20, pod("x", 5), pod("y", 12), pod("z", 13))
    assert store.parsed == ["y@12", "z@13"]
    store.news()
    relist(store, scope, 30, pod("x", 5), pod("y", 25, uid="y2"))
    assert store.news() == [("y@12", None), (None, "y2@25"), ("z@13", None)]


def test_a_list_changes_nothing_until_it_is_whole_and_is_whole_before_anyone_is_told():
    seen = []
    store = Store(POD, dict, lambda _: "all", lambda *_: seen.append(len(store.indexed("all"))))
    scope, listing = store.open("", ""), Listing()
    store.stage(listing, [pod("x", 1), pod("y", 2)])
    assert not list(store.values())
    store.commit(scope, listing, 2)
    assert seen == [2, 2]


def test_the_index_follows_a_change_of_owner_and_keeps_no_empty_bucket():
    told = []
    store = Store(POD, lambda raw: raw["metadata"]["labels"]["job"], str, lambda *change: told.append(change))
    scope = store.open("", "")
    store.observe(scope, "ADDED", pod("x", 1, labels={"job": "one"}))
    store.observe(scope, "MODIFIED", pod("x", 2, labels={"job": "two"}))
    assert (list(store.indexed("one")), list(store.indexed("two"))) == ([], ["two"])
    assert told[-1] == ("one", "two")
    store.observe(scope, "DELETED", pod("x", 3, labels={"job": "two"}))
    assert not store._index


def test_an_unreadable_object_keeps_its_last_form_and_stops_nothing():
    def fail(*_):
        raise RuntimeError

    store = Store(POD, lambda raw: raw["metadata"]["labels"]["job"], on_change=fail)
    scope = store.open("", "")
    relist(store, scope, 2, pod("bad", 1), pod("good", 2, labels={"job": "one"}))
    store.observe(scope, "MODIFIED", pod("good", 3))
    assert list(store.values()) == ["one"]
    store.observe(scope, "DELETED", pod("good", 4))
    assert not len(store)


def test_an_object_that_parse_no_longer_wants_leaves():
    store = Store(POD, lambda raw: raw["metadata"]["labels"].get("job"))
    scope = store.open("", "")
    store.observe(scope, "ADDED", pod("x", 1, labels={"job": "one"}))
    store.observe(scope, "MODIFIED", pod("x", 2))
    assert not len(store)


def test_a_write_shows_at_once_and_its_echo_and_older_events_cost_nothing(store, scope):
    store.offer(pod("x", 100))
    assert store.news() == [("x@5", "x@100")]
    store.observe(scope, "MODIFIED", pod("x", 99))
    store.observe(scope, "MODIFIED", pod("x", 100))
    assert (store.parsed, store.changes, scope.ahead) == ([], [], {})
    store.observe(scope, "MODIFIED", pod("x", 101))
    assert store.news() == [("x@100", "x@101")]


def test_a_reply_that_the_watch_has_overtaken_brings_nothing_back(store, scope):
    store.observe(scope, "DELETED", pod("x", 12))
    store.offer(pod("x", 11))
    assert store.get("a", "x") is None


def test_a_reply_that_no_watch_would_follow_up_is_not_taken(store):
    store.open("a", "job")
    store.offer(pod("unlabelled", 1))
    store.offer(pod("elsewhere", 2, namespace="b", labels={"job": "one"}))
    assert not len(store)


def test_what_we_removed_stays_away_through_late_events_and_an_older_list(store, scope):
    store.remove("a", "x", "x")
    assert store.news() == [("x@5", None)]
    store.observe(scope, "MODIFIED", pod("x", 11))
    store.offer(pod("x", 12))
    relist(store, scope, 12, pod("x", 12))
    store.observe(scope, "DELETED", pod("x", 13))
    assert (store.news(), len(store), scope.removed) == ([], 0, {})


def test_a_relist_keeps_newer_writes_and_ends_what_it_has_passed(store, scope):
    store.remove("a", "x", "x")
    store.offer(pod("deleted-since", 15))
    store.offer(pod("new", 25))
    relist(store, scope, 20)
    assert list(store.values()) == ["new@25"]
    assert (scope.ahead, scope.removed) == ({("a", "new"): 25}, {})


def test_closing_evicts_only_what_no_other_scope_covers(store):
    everything = store.open("", "")
    relist(store, everything, 2, pod("x", 1), pod("y", 2, namespace="b"))
    store.news()
    store.open("a", "")
    store.close(everything)
    assert store.news() == [("y@2", None)]
    assert store.problem("a") == "not listed yet"


@pytest.mark.parametrize("first_seed", range(0, 2000, 500))
def test_in_any_order_of_replies_events_and_lists_time_runs_forwards_and_nothing_leaks(first_seed):
    for seed in range(first_seed, first_seed + 500):
        _interleave(random.Random(seed))


def _interleave(chance):
    store = Store(POD, lambda raw: raw["metadata"])
    scope = store.open("", "")
    live, log, replies, listed = {}, [], [], None
    newest, gone = dict.fromkeys("xy", 0), set()

    def deliver_event():
        store.observe(scope, *log[scope.version])

    def deliver_reply():
        kind, raw = replies.pop(chance.randrange(len(replies)))
        name, uid = raw["metadata"]["name"], raw["metadata"]["uid"]
        if kind != "DELETED":
            store.offer(raw)
            newest[name] = max(newest[name], int(raw["metadata"]["resourceVersion"]))
        elif (store.get("a", name) or {}).get("uid") == uid:
            store.remove("a", name, uid)
            gone.add(uid)

    for _ in range(60):
        action, name, version = chance.random(), chance.choice("xy"), len(log) + 1
        if action < 0.4:
            kind = chance.choice(("MODIFIED", "DELETED")) if name in live else "ADDED"
            live[name] = pod(name, version, live[name]["metadata"]["uid"] if name in live else f"u{version}")
            log.append((kind, live.pop(name) if kind == "DELETED" else live[name]))
            replies += log[-1:] * chance.randrange(2)
        elif action < 0.6 and replies:
            deliver_reply()
        elif action < 0.7 and listed is None:
            store.stage(listing := Listing(), list(live.values()))
            listed = listing, len(log)
        elif listed is not None:
            store.commit(scope, *listed)
            listed = None
        elif scope.version < len(log):
            deliver_event()
        for held in store.values():
            assert held["uid"] not in gone
            assert int(held["resourceVersion"]) >= newest[held["name"]]
            newest[held["name"]] = int(held["resourceVersion"])
    while scope.version < len(log):
        deliver_event()
    while replies:
        deliver_reply()
    assert {each["name"]: each for each in store.values()} == {n: raw["metadata"] for n, raw in live.items()}
    assert (scope.ahead, scope.removed) == ({}, {})
