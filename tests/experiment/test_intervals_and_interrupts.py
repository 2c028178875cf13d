import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from huddle.experiment.interrupts import catch_interrupts
from huddle.experiment.statistics import mean_interval


@pytest.mark.parametrize("successes", [0, 3, 199, 200])
def test_rates_get_wilsons_interval(successes):
    expected = stats.binomtest(successes, 200).proportion_ci(method="wilson")
    estimate = mean_interval(np.arange(200) < successes, rate=True)
    assert estimate == pytest.approx({"mean": successes / 200, "low": expected.low, "high": expected.high})


def test_no_interval_claims_more_than_is_known():
    assert mean_interval([4]) == {"mean": 4, "low": None, "high": None}
    assert mean_interval([1, 1, 1]) == {"mean": 1, "low": 1, "high": 1}  # a return, not a coin toss
    assert mean_interval([0, 0, 0.5], rate=True)["low"] == 0
    assert mean_interval([0, 0, 5], rate=True)["high"] > 5  # a rate only by its name


def test_other_values_get_students_interval():
    values = np.random.default_rng(0).normal(size=7)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values) == pytest.approx({"mean": values.mean(), "low": low, "high": high})


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_sets_the_flag_and_a_second_ctrl_c_raises(first):
    before = signal.getsignal(first)
    with catch_interrupts() as stop:
        assert not stop.requested
        signal.raise_signal(first)
        signal.raise_signal(signal.SIGTERM)  # supervisors often repeat it
        assert stop.requested
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(first) == before


def test_other_threads_leave_the_handlers_alone():
    def handler_within():
        with catch_interrupts():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(handler_within).result() == signal.getsignal(signal.SIGINT)
