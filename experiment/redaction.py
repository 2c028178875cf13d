"""Settings as they appear in files that are made to be passed on, such as reports and exports."""

import re
from collections.abc import Mapping
from typing import Any

SECRET_KEY = re.compile(r"(^|[._])(password|passwd|secret|token|api_?key|access_key|credentials?)$", re.I)


def redacted(settings: Any) -> Any:
    """With the values of secret keys hidden, at any depth."""
    if isinstance(settings, Mapping):
        return {k: "(hidden)" if SECRET_KEY.search(str(k)) else redacted(v) for k, v in settings.items()}
    return [redacted(item) for item in settings] if isinstance(settings, list) else settings
