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
    select,
    take,
)
from rfcv._data._convert import from_numpy, from_pandas
from rfcv._data._dtypes import check_time_zone, is_printable
from rfcv._data._features import as_columns, as_frame, as_matrix, position_names
from rfcv._data._labels import Coded, Labels, encode, spell
from rfcv._data._named_array import names_of, with_names
from rfcv._data._roles import Data, columns_read, get_column, needs_every_column, resolve
from rfcv._data._schema import Schema
from rfcv._data._selection import Selection, choose
from rfcv._data._targets import DataConversionWarning, Target, Task
from rfcv._data._vectors import Vector, check_times, is_continuous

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
    "as_columns",
    "as_frame",
    "as_matrix",
    "as_table",
    "check_time_zone",
    "check_times",
    "choose",
    "column_names",
    "columns_read",
    "count_rows",
    "encode",
    "from_numpy",
    "from_pandas",
    "get_column",
    "is_continuous",
    "is_printable",
    "listed",
    "names_of",
    "needs_every_column",
    "position_names",
    "resolve",
    "select",
    "spell",
    "take",
    "with_names",
]
