"""Names by which a data set's folders and files mark their split."""

import re
from functools import cache

SPLIT = re.compile(r"(?:.*[-_ ])?(train|test|val)(?:ing|id|idation)?(?:[-_ ]?(?:set|data|images))?", re.I)
SPLITS = {"train": "train", "test": "test", "val": "validation"}


@cache
def split_named(name: str) -> str | None:
    """Also for such names as training_set and seg_test."""
    return SPLITS[match[1].lower()] if (match := SPLIT.fullmatch(name)) else None
