def solve(state, weight):
    for _ in range(30):
        state = state @ weight
        largest = state.abs().max()
        if largest > 1:
            state = state / largest
    return state
