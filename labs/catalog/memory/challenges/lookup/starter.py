def setup(columns):
    """Runs once, and is not timed. `columns` is [width, rows]."""
    return columns.T


def solve(table, ids):
    return table.index_select(0, ids)
