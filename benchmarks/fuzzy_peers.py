"""Fit and predict with a peer library. `fuzzy.py` runs this in the peers' own environment.

python fuzzy_peers.py NAME SIZE ROWS.npz    prints the seconds and the test RMSE as JSON
"""

import json
import sys

import numpy as np
from timing import seconds


def anfis(X, y, test, size):
    """`size` memberships per input, with the library's default hybrid training."""
    from anfis_toolbox import ANFISRegressor

    return ANFISRegressor(n_mfs=size, random_state=0).fit(X, y).predict(test)


def pyfume(X, y, test, size):
    """`size` rules, by the steps of pyFUME's documentation, with its more accurate global fit."""
    import pyfume as fume

    np.random.seed(0)  # noqa: NPY002 - pyFUME draws from the global generator
    names = [f"x{i}" for i in range(X.shape[1])]
    _, partition, _ = fume.Clusterer(nr_clus=size, x_train=X, y_train=y).cluster(method="fcm")
    sets = fume.AntecedentEstimator(X, partition).determineMF()
    firing = fume.FireStrengthCalculator(sets, size, names).calculate_fire_strength(X)
    lines = fume.ConsequentEstimator(X, y, firing).suglms(global_fit=True)
    builder = fume.SugenoFISBuilder(sets, lines, names, save_simpful_code=False, verbose=False)
    return fume.SugenoFISTester(builder.get_model(), test, names).predict()[0]


if __name__ == "__main__":
    peer, size, rows = globals()[sys.argv[1]], int(sys.argv[2]), dict(np.load(sys.argv[3]))
    results = []
    taken = seconds(
        lambda: results.append(peer(rows["X"], rows["y"], rows["test"], size)), 2, False
    )
    rmse = np.sqrt(np.mean((np.ravel(results[-1]) - rows["truth"]) ** 2))
    print(json.dumps([taken, float(rmse)]))
