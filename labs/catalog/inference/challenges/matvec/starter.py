def solve(weights, scales, x):
    """weights: int8 [rows, columns]. scales: float32 [rows]. x: float32 [columns]."""
    return (weights.float() * scales[:, None]) @ x
