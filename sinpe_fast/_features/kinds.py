"""The kinds of feature. Frames and scikit-learn use only what all of them have."""

from .fill import PeriodicColumn
from .periodic import PeriodicSettings
from .sinusoidal import SinusoidalColumn, SinusoidalSettings

#: Checked arguments. They compare equal if they give the same features.
FeatureSettings = PeriodicSettings | SinusoidalSettings
#: What their `prepare` makes of a column. Its `fill` writes the features into any strides,
#: and `absent` marks the missing values.
CheckedColumn = PeriodicColumn | SinusoidalColumn
