def setup(columns):
    return columns.T.contiguous()


def solve(table, ids):
    return table.index_select(0, ids)
