def solve(state, weight):
    for _ in range(30):
        state = state @ weight
        state = state / state.abs().max().clamp_min(1)
    return state
