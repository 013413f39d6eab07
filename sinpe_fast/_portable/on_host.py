"""The portable form on NumPy's arrays. Their values can be read, so the kernels do the work.

That needs no rows to look up, and no memory beside the result.
"""

import numpy as np

from .._backends.contract import Array
from .._compute.running.tables import SinusoidTable
from .._inputs.dtypes import DType
from .._interop.float_mode import in_standard_mode
from .._spec.constants import GraphConstants
from . import specs
from .digits import LIMIT
from .formulas import CosSin
from .target import Target
from .tokens import Located


@in_standard_mode
def _rows(table: SinusoidTable, tokens: Located, dtype: DType, spec: str) -> Array:
    """Return each token's row, or NaN for a token that is out of range."""
    places, point = np.asarray(tokens.places, np.float64), tokens.role.point
    is_inside = (np.abs(places) < LIMIT) & (np.abs(places) <= table.limits.reach)
    usable = np.where(is_inside, places, 0).reshape(-1, *point)
    is_valid = is_inside.all(-1) if point else is_inside
    rows = table.rows(usable, dtype, specs.load(spec).execution(in_module=False))
    rows = rows.reshape(*is_valid.shape, table.dim)
    rows[~is_valid] = np.nan
    return rows if tokens.valid is None else np.where(tokens.valid[..., None], rows, np.nan)


def encode(constants: GraphConstants, tokens: Located, dtype: DType) -> Array:
    return _rows(specs.load_sinusoid(constants.spec).table, tokens, dtype, constants.spec)


def cos_sin(constants: GraphConstants, tokens: Located, target: Target, divide: bool) -> CosSin:
    table, pairs = specs.load(constants.spec).cos_sin(tokens.role, divide), len(constants.high)
    rows = _rows(table, tokens, np.dtype(target.precision), constants.spec)
    return rows[..., :pairs], rows[..., pairs:]
