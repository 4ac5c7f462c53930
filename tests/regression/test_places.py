from tracegrade.regression.places import Places
from tracegrade.store.regression_records import AgentKey

DAY = 86_400


def key(name):
    return AgentKey("shop", None, str(name))


def full(count):
    places = Places(200)
    for name in range(50):
        places.count(key(name), count + name, 0)
    return places


def test_a_busy_agent_replaces_one_that_was_busier_and_is_idle_unless_it_must_be_kept():
    places = full(10_000)
    assert places.count(key("new"), 100, 60) == []
    assert places.count(key("new"), 1, 900, keep={key(0)}) == [key(1)]
    assert key("new") in places.held


def test_endless_names_replace_no_agent_and_are_not_all_remembered():
    places = full(30)
    for name in range(100, 1100):
        places.count(key(name), 1, 3600)
    assert (set(places.held), len(places.waiting)) == (set(map(key, range(50))), 200)


def test_daily_jobs_that_are_alike_do_not_go_on_replacing_each_other():
    places = Places(200)
    moved = [[places.count(key(name), 100, day * DAY + name * 1000) for name in range(55)] for day in range(6)]
    assert not any(any(day) for day in moved[2:])
