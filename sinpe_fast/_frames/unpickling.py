"""Tell a feature that a pickle of format 3 or 4 makes from one that a program asks for.

Those pickles hold `functools.partial(Periodic, column=..., ...)`, and loading calls it. So they
reach the constructor as a program does, but it must accept whatever their release accepted.
"""

import functools
import gc
import re
import sys
from typing import Any

#: The keywords that those pickles pass, in their order. They spell out most defaults.
_KEYWORDS = re.compile(
    r"column periods harmonics( origin)?( tz)?( assume_utc)? missing( prefix)?( into)?"
    r"|column dim unit( origin)? missing( prefix)?( base)? layout( freq_shift)? odd scale"
    r"( frequencies)?( prefix)?( into)?"
)


def is_stored(cls: type, keywords: dict[str, Any]) -> bool:
    """Return whether such a pickle is passing these keywords, and they may since be refused."""
    if not ("tz" in keywords or "origin" in keywords or str(keywords.get("unit", "s")) != "s"):
        return False
    if not _KEYWORDS.fullmatch(" ".join(keywords)):
        return False
    # Python interns a keyword that is written in a program, and pickle does not.
    if sys.intern(first := next(iter(keywords))) is first:
        return False
    # Nor does a reader of JSON or YAML, but then no partial holds these very strings.
    return any(
        type(holder) is functools.partial
        and list(map(id, holder.keywords)) == list(map(id, keywords))
        for holder in gc.get_referrers(cls)
    )
