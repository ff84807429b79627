"""Every guess about the data. Each runs once a call, on the whole table, and never in a fold.

Untidy input whose meaning is clear gives the same result as clean input. Ambiguous input is
refused. Input that is valid but may mislead is reported.
"""
