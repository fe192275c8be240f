"""When the default turns people away, over simulated hours. The benchmarks do the same on real servers."""

import pytest

from .simulation import CALM_DAYS, at_random, simulate, takes, varies

WORKERS = {
    "sync": {"threads": 1},
    "8 threads": {"threads": 8, "database": 1},
    "32 threads": {"threads": 32, "database": 1},
    "an event loop": {"database": 1},
    "an event loop with a pool": {"database": 4},
}


def is_unnoticed(outcomes):
    return all(outcome.is_served and outcome.held <= 1 for outcome in outcomes)


def last_button(outcomes):
    return max((outcome.arrived for outcome in outcomes if not outcome.is_served), default=0)


@pytest.mark.parametrize("day", CALM_DAYS)
def test_hours_of_random_arrivals(day):
    per_second, page, worker = CALM_DAYS[day]
    assert is_unnoticed(simulate(at_random(per_second, 0, 12_000 / per_second), page, **worker))


@pytest.mark.parametrize("page", [takes(0.2), takes(5), varies])
def test_a_new_worker_on_a_busy_site_whose_database_scales(page):
    assert all(is_unnoticed(simulate(at_random(50, 0, 15, seed), page, seed=seed)) for seed in range(10))


@pytest.mark.parametrize("worker", WORKERS)
@pytest.mark.parametrize(("arrivals", "seconds"), [([0] * 10 + [21], 2), ([0, 1, 2, 51], 50)], ids=["tabs", "slow"])
def test_ten_tabs_or_a_very_slow_page(worker, arrivals, seconds):
    assert is_unnoticed(simulate(arrivals, takes(seconds), **WORKERS[worker]))


@pytest.mark.parametrize("worker", WORKERS)
@pytest.mark.parametrize("seconds", [0.1, 0.2])
def test_a_flood_gets_the_budget_from_30_seconds_on_and_the_button_goes_within_a_minute(worker, seconds):
    outcomes = simulate([*at_random(100, 0, 90), *at_random(0.5 / seconds, 90, 200)], takes(seconds), **WORKERS[worker])
    served = [outcome for outcome in outcomes if outcome.is_served and 30 < outcome.arrived < 90]
    assert max(outcome.seconds for outcome in served) < 3 * seconds
    assert (0 < len(served) * seconds / 60 < 0.3, last_button(outcomes) < 150) == (True, True)


@pytest.mark.parametrize(("per_second", "worker"), [(50, {}), (20, {"threads": 8}), (3, {"threads": 1})])
def test_the_button_does_not_outlast_a_stalled_database(per_second, worker):
    def page(generator, now):
        return 0.2 + (110 - now if 100 < now < 110 else 0)

    assert last_button(simulate(at_random(per_second, 0, 300), page, **worker)) < 170


def test_people_who_queue_behind_one_slow_page_are_no_flood():
    outcomes = simulate([0, *at_random(1, 1, 120)], lambda generator, now: 0.2 if now else 50, threads=1)
    assert is_unnoticed(outcomes)
