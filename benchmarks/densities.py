"""Speed of `parallel_pdf` and `fit_histogram`, beside Numba, SciPy and NumPy.

python benchmarks/densities.py [density] [histogram]
"""

import math

import numpy as np
import with_numba
from limit import exponentials_per_second
from scipy import integrate
from timing import data_folder, report, run_parts, seconds
from turns import ROOT_2PI, turn_density

import jaxmig as jm


def legendre(n):
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes + 1) / 2, weights / 2


def quad_pdf(x, mu, sigma, spread):
    def integrand(u):
        cosine = 1 / math.cosh(u)
        return sum(
            math.exp(-(((s * x / cosine - mu) / sigma) ** 2) / 2)
            * turn_density(math.acos(s * cosine), s * cosine, spread)
            for s in (1, -1)
        )

    end = math.acosh(max(1, (mu + 8 * sigma) / abs(x)))
    return integrate.quad(integrand, 0, end, epsabs=1e-9, epsrel=1e-8)[0] * 2 / (ROOT_2PI * sigma)


def density():
    x, rule = np.random.default_rng(0).uniform(-25, 40, 100_000), legendre(64)
    for values in [(7.59, 6.62, 1.3185), (7.59, 6.62, 0.6)]:
        ours = jm.parallel_pdf(x, *values)
        theirs, their_time = with_numba.timed("pdf", x, *values, *rule)
        assert np.abs(theirs - ours).max() < 1e-8
        assert np.abs([quad_pdf(at, *values) for at in x[:100]] - ours[:100]).max() < 1e-8
        time = seconds(lambda v=values: jm.parallel_pdf(x, *v))
        work = f"`parallel_pdf`, 10⁵ points, σθ = {values[2]:.2g}"
        report(work, time, "parallel Numba", their_time, 2)
        some = seconds(lambda v=values: [quad_pdf(at, *v) for at in x[:2000].tolist()], 1)
        report(work, time, "SciPy `quad`, from 2,000 points", some * 50, 200)
    least = 2 * 64 * 3 * len(x) / exponentials_per_second()  # rays, nodes, and three at each
    print(f"The exponentials of `parallel_pdf` at σθ = 0.6 alone take {least:.2g} s")


def numpy_sse(p, points, histogram, zero, rule):
    """The SSE of each chain's parameters `p` (chain, 7), at jaxmig's nodes and precision."""
    mu, sigma, spread = (p[:, i : i + 2, None, None, None] for i in (0, 2, 4))
    sign, size = np.float32([[1], [-1]]), np.abs(points)[:, None, None]
    mean = sign * np.sign(points)[:, None, None] * mu
    low = np.arccosh(np.maximum(1, (mean - 5.1 * sigma) / size))
    span = np.arccosh(np.maximum(1, (mean + 5.1 * sigma) / size)) - low
    cosh = np.cosh(low + span * rule[0])
    angle = np.arccos(sign / cosh)
    images = sum(np.exp(-0.5 * ((angle + 2 * np.pi * k) / spread) ** 2) for k in (-1, 0, 1))
    terms = sum(np.exp(-0.5 * (n * spread) ** 2) * np.cos(n * angle) for n in (1, 2, 3, 4))
    turn = np.where(spread < 1.4, images / (ROOT_2PI * spread), (0.5 + terms) / np.pi)
    mass = np.exp(-0.5 * ((size * cosh - mean) / sigma) ** 2) * (span * 2 / (ROOT_2PI * sigma))
    states = ((mass * turn) @ rule[1]).sum(-1)
    mixed = states[:, 0] * p[:, 6:] + states[:, 1] * (1 - p[:, 6:])
    fitted = np.insert(mixed[:, 4:], zero, mixed[:, :4].mean(1), axis=1)
    return ((fitted - histogram) ** 2).sum(1)


def histogram():
    tracks = jm.read_tracks(data_folder() / "paper/mef_control.csv", pixel_size=0.465)
    fit = jm.fit_histogram(tracks, 2, 35, 9.29)
    centres, observed = fit.histogram()[["centre", "observed"]].to_numpy(np.float32).T
    zero, width = np.abs(centres).argmin(), centres[1] - centres[0]
    points = np.r_[np.float32([-0.5, -0.01, 0.01, 0.5]) * width, np.delete(centres, zero)]
    model = fit.model
    p = np.tile(np.r_[model.mu_r, model.sigma_r, model.sigma_theta, model.weight[0]], (100, 1))
    arguments = p.astype(np.float32), points, observed, zero, np.float32(legendre(36))
    assert abs(numpy_sse(*arguments)[0] / fit.sse - 1) < 1e-3
    theirs = seconds(lambda: [numpy_sse(*arguments) for _ in range(200)], 1) * 20
    ours = seconds(lambda: jm.fit_histogram(tracks, 2, 35, 9.29, chains=100, iterations=4000), 1)
    baseline = "its objective alone in float32 NumPy, from 200 iterations"
    report("`fit_histogram`, 100 × 4,000 iterations", ours, baseline, theirs, 10)


if __name__ == "__main__":
    run_parts(density, histogram)
