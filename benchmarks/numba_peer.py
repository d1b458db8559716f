# /// script
# requires-python = ">=3.14"
# dependencies = ["numba>=0.68", "numpy"]
# ///
"""The Numba baselines. They have an environment of their own, since Numba needs an older NumPy.

uv run numba_peer.py KERNEL REPEATS IN.npz OUT.npz    stores the kernel's result and its seconds
uv run numba_peer.py                                  prints the versions
"""

import math
import sys

import numba
import numpy as np
from timing import seconds
from turns import ROOT_2PI, turn_density

compiled_turn_density = numba.njit(fastmath=True)(turn_density)


@numba.njit(parallel=True, fastmath=True)
def pdf(x, mu, sigma, spread, nodes, weights):
    out = np.zeros(len(x))
    for i in numba.prange(len(x)):
        size = abs(x[i])
        for sign in (1.0, -1.0):
            mean = sign * math.copysign(mu, x[i])
            low = math.acosh(max(1, (mean - 6.9 * sigma) / size))
            span = (
                math.acosh(max(1, (mean + math.hypot(max(size - mean, 0), 6.9 * sigma)) / size))
                - low
            )
            for j in range(len(nodes)):
                grown = math.exp(low + span * nodes[j])
                cosh = (grown + 1 / grown) / 2
                z, cosine = (size * cosh - mean) / sigma, sign / cosh
                turn = compiled_turn_density(math.acos(cosine), cosine, spread)
                out[i] += weights[j] * span * math.exp(-z * z / 2) * turn
    return out * 2 / (ROOT_2PI * sigma)


@numba.njit(fastmath=True, inline="always")
def tabled_turn_density(angle, cosine, sigma, terms):
    if sigma < 1.4:
        near, far, next_ = (
            angle / sigma,
            (2 * math.pi - angle) / sigma,
            (2 * math.pi + angle) / sigma,
        )
        images = (
            math.exp(-near * near / 2) + math.exp(-far * far / 2) + math.exp(-next_ * next_ / 2)
        )
        return images / (ROOT_2PI * sigma)
    second = 2 * cosine * cosine - 1
    third, fourth = 2 * cosine * second - cosine, 2 * second * second - 1
    return (
        0.5 + terms[0] * cosine + terms[1] * second + terms[2] * third + terms[3] * fourth
    ) / math.pi


@numba.njit(parallel=True, fastmath=True)
def sweep(sets, length, angle, cosine, turned, jump):
    """Rows of `sets`: μr, σr and σθ of both states, and the two chances of a switch."""
    found = np.zeros(len(sets))
    for i in numba.prange(len(sets)):
        p, emission, total = sets[i], np.empty(2), 0.0
        terms = np.exp(-0.5 * np.outer(p[4:6], np.arange(1.0, 5.0)) ** 2)
        for track in range(len(length)):
            first = p[7] / (p[6] + p[7])
            for t in range(length.shape[1]):
                r, phi, cos = length[track, t], angle[track, t], cosine[track, t]
                for k in range(2):
                    ahead = math.exp(-0.5 * ((r - p[k]) / p[2 + k]) ** 2)
                    back = math.exp(-0.5 * ((r + p[k]) / p[2 + k]) ** 2)
                    if turned[track, t]:
                        ahead *= tabled_turn_density(phi, cos, p[4 + k], terms[k])
                        back *= tabled_turn_density(math.pi - phi, -cos, p[4 + k], terms[k])
                    emission[k] = 0.999 * (ahead + back) / (ROOT_2PI * p[2 + k]) + jump[track, t]
                gain = first * emission[0] + (1 - first) * emission[1]
                total += math.log(gain)
                first *= emission[0] / gain
                first = first * (1 - p[6]) + (1 - first) * p[7]
        found[i] = total
    return found


if __name__ == "__main__":
    if sys.argv[1:]:
        name, repeats, source, target = sys.argv[1:]
        kernel = {"pdf": pdf, "sweep": sweep}[name]
        arguments = [array[()] for array in np.load(source).values()]
        result = kernel(*arguments)  # compiles it
        np.savez(target, result, seconds(lambda: kernel(*arguments), int(repeats), False))
    else:
        print(f"numba {numba.__version__} on numpy {np.__version__}")
