"""Every guess about the data. Each runs once a call, on the whole table."""
