def scale(x, shifts, factor, times, axes, label, exact, dtype):
    return x, None
