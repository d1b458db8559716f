"""The density of a turn in plain Python, which the SciPy and Numba baselines share."""

import math

ROOT_2PI = math.sqrt(2 * math.pi)


def turn_density(angle, cosine, sigma):
    if sigma < 0.9:
        near, far = angle / sigma, (2 * math.pi - angle) / sigma
        return (math.exp(-near * near / 2) + math.exp(-far * far / 2)) / (ROOT_2PI * sigma)
    rho = math.exp(-sigma * sigma / 2)
    total, before, now, power, factor = 0.5, 1.0, cosine, rho, rho
    for _ in range(8):
        total += power * now
        before, now = now, 2 * cosine * now - before
        factor *= rho * rho
        power *= factor
    return total / math.pi
