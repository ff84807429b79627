"""Every guess about the data. Each runs once a call, on the whole table, and never in a fold.

An input is handled, with the result that clean data gives; or refused if it is ambiguous; or
reported if it is valid but may mislead.
"""
