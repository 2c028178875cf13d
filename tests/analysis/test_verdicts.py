"""A difference that is not significant is not yet a sign that there is none."""

import numpy as np
import pytest

from huddle.analysis.inspection.chapter import Chapter
from huddle.analysis.inspection.worth import _judge


@pytest.mark.parametrize(
    ("episodes", "failures", "holds", "words"),
    [
        (100, (2, 9), None, "cannot tell"),
        (800, (2, 9), None, "cannot tell"),
        (100, (0, 0), None, "cannot tell"),
        (2000, (2000, 2000), None, "no room to play worse"),
        (2000, (4, 5), False, "about as well"),
        (2000, (4, 24), True, "plays worse"),
    ],
)
def test_only_a_tight_interval_shows_that_messages_do_not_matter(episodes, failures, holds, words):
    wins = [(np.arange(episodes) >= count) * 1.0 for count in failures]
    normal, changed = ({"success_rate": won, "return_per_agent": won + 1, "cut": 0 * won} for won in wins)
    chapter = Chapter("Messages")
    _judge(chapter, "shuffled", normal, changed, {"success_rate": 1, "return_per_agent": 1})
    (found,) = chapter.findings
    assert found.holds is holds
    assert words in found.claim + found.grounds
