"""The right shape and the right layout, with the values in the wrong places."""


def setup(columns):
    return columns.reshape(columns.shape[1], -1)


def solve(table, ids):
    return table.index_select(0, ids)
