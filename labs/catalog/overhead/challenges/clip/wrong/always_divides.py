"""No wait, but small values are scaled up as well."""


def solve(state, weight):
    for _ in range(30):
        state = state @ weight
        state = state / state.abs().max()
    return state
