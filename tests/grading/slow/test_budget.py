from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from tracegrade.grading.slow.budget import Budget, admits
from tracegrade.store.spending import charge_at, spent_today

DAY, DAILY, COST = 86_400, 1_000_000, 1000


def day_of(demands):
    """Return the hours in which each account was admitted. `demands` are the minutes between its jobs."""
    spent, hours = Counter(), {account: [] for account in demands}
    for tick in range(1440 * 4):
        for account, minutes in demands.items():
            if tick % (minutes * 4) == 0 and admits(spent, account, COST, DAILY, tick / (1440 * 4)):
                spent[account] += COST
                hours[account].append(tick // 240)
    return hours


def test_a_busy_agent_is_judged_all_day_and_a_quiet_one_every_time():
    hours = day_of({"busy": 0.25, "quiet": 120})
    assert len(hours["quiet"]) == 12
    assert min(Counter(hours["busy"])[hour] for hour in range(24)) >= 20
    assert 0.9 * DAILY <= sum(map(len, hours.values())) * COST <= DAILY


def test_busy_agents_share_evenly_whichever_asks_first():
    counts = [len(each) for each in day_of({"a": 0.25, "b": 0.25, "c": 1}).values()]
    assert min(counts) >= 0.7 * DAILY / COST / 4


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 400), st.floats(0, 1)), max_size=60))
def test_no_order_of_requests_overspends(requests):
    spent = Counter()
    for account, cost, share in requests:
        spent[account] += cost * admits(spent, account, cost, 1000, share)
    assert spent.total() <= 1000


def test_the_budget_is_shared_through_the_store_and_renewed_at_midnight(database):
    late = 10 * DAY - 1
    assert Budget(database, 2500).reserve([charge_at(late, 7, COST)] * 2, late) == [True, True]
    assert Budget(database, 2500).reserve([charge_at(late, 8, COST)], late) == [False]
    assert spent_today(database, late) == 2000
    assert Budget(database, 2500).reserve([charge_at(late + 1, 7, COST)] * 2, late + 1) == [True, False]
    assert Budget(database, 0).reserve([charge_at(late + DAY + 1, 7, 1)], late + DAY + 1) == [False]
