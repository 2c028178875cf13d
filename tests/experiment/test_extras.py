import pytest

from huddle.experiment import extras
from huddle.experiment.errors import InputError


def test_a_missing_package_is_named_with_its_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name == "PIL")
    extras.require("analysis", "pillow")
    with pytest.raises(InputError, match=r"needs scikit-learn\. Install Huddle with its `analysis` extra"):
        extras.require("analysis", "pillow", "scikit-learn")
