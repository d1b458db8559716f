"""Speed and memory of `count_foci`, against a full-frame scikit-image script.

The stack is the paper's frame, moved a little each time. Usage: python benchmarks/foci.py [FRAMES]
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage import filters, measure
from timing import data_folder, report, seconds

import jaxmig as jm


def script(path):
    counts = []
    for image in tifffile.imread(path):
        objects = measure.label(image > 0)
        body = objects == np.bincount(objects.ravel())[1:].argmax() + 1
        depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(body))
        blurred = filters.gaussian(image * body, sigma=2, truncate=1, preserve_range=True)
        bright = ndimage.binary_fill_holes(body & (blurred >= 1.6 * blurred[body].mean()))
        regions = measure.regionprops(measure.label(bright), depth)
        counts.append(sum(region.area > 100 and region.intensity_min <= 5 for region in regions))
    return counts


def ours(path):
    return jm.count_foci(path, progress=False)["foci"].tolist()


def main(n_frames):
    frame = tifffile.imread(data_folder() / "paper" / "rac1_ratio_frame.tif")
    with tempfile.TemporaryDirectory() as folder:
        paths = {n: Path(folder) / f"{n}.tif" for n in (n_frames, 10 * n_frames)}
        for n, path in paths.items():
            stack = np.array([np.roll(frame, t % 200, axis=1) for t in range(n)])
            tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TYX"})
        path = paths[n_frames]
        np.testing.assert_array_equal(ours(path), script(path))
        report(
            f"`count_foci`, {n_frames} frames of 520 × 696",
            seconds(lambda: ours(path)),
            "full-frame scikit-image",
            seconds(lambda: script(path), warm_up=False),
            2,
        )
        for n, path in paths.items():
            tracemalloc.start()
            ours(path)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            size = path.stat().st_size / 1e6
            print(f"`count_foci` allocates {peak / 1e6:.1f} MB on {n:,} frames ({size:.0f} MB)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
