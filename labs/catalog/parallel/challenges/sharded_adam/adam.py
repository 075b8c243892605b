def adam(weights, gradient, m, v, step, rate=0.1):
    """Returns the weights after one step of Adam, and updates the averages `m` and `v` in place.

    All four tensors have the same shape. Each element is updated without a look at any other.
    """
    m.lerp_(gradient, 1 - 0.9)
    v.lerp_(gradient.square(), 1 - 0.999)
    m_corrected = m / (1 - 0.9**step)
    v_corrected = v / (1 - 0.999**step)
    return weights - rate * m_corrected / (v_corrected.sqrt() + 1e-8)
