"""The one place where columns enter: containers, roles, targets, labels and the fitted schema.

NumPy input never calls into polars here, because polars hangs in a forked process.
"""

from rfcv._data._containers import (
    ColumnLike,
    Table,
    as_table,
    column_names,
    count_rows,
    listed,
    take,
)
from rfcv._data._dtypes import check_time_zone, is_printable
from rfcv._data._giveaways import giveaways
from rfcv._data._labels import Coded, Labels, encode
from rfcv._data._named_array import names_of, with_names
from rfcv._data._roles import Data, columns_read, get_column, needs_every_column, resolve
from rfcv._data._schema import Schema
from rfcv._data._selection import Selection
from rfcv._data._targets import DataConversionWarning, Target, Task
from rfcv._data._vectors import Vector, as_times, is_continuous

__all__ = [
    "Coded",
    "ColumnLike",
    "Data",
    "DataConversionWarning",
    "Labels",
    "Schema",
    "Selection",
    "Table",
    "Target",
    "Task",
    "Vector",
    "as_table",
    "as_times",
    "check_time_zone",
    "column_names",
    "columns_read",
    "count_rows",
    "encode",
    "get_column",
    "giveaways",
    "is_continuous",
    "is_printable",
    "listed",
    "names_of",
    "needs_every_column",
    "resolve",
    "take",
    "with_names",
]
