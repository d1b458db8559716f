"""Find the cell and its foci in one frame.

All but the first pass over the frame works in the box around the cell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jaxmig.signal.extra import import_extra

Box = tuple[slice, slice]

FOCUS_COLUMNS = ["area", "x", "y", "intensity", "ratio", "edge_distance"]

_BLUR_SIGMA, _BLUR_RADIUS = 2.0, 2  # The paper's 5 × 5 Gaussian.
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
_LEAST_SOLID_SHARE = 0.1


@dataclass(frozen=True)
class Criteria:
    """The three thresholds that a focus passes. Areas and distances are in pixels."""

    min_ratio: float
    min_area: int
    max_edge_distance: float


class Segmentation(NamedTuple):
    """A cell and its foci. `cell` and `labels` cover `box`; `foci` has the `FOCUS_COLUMNS`."""

    box: Box
    cell: np.ndarray
    cell_mean: float
    labels: np.ndarray
    foci: np.ndarray


def _box(pixels: np.ndarray) -> Box:
    """The box around the true pixels, with room for the blur where the frame has it."""
    rows, columns = (np.flatnonzero(pixels.any(axis=axis)) for axis in (1, 0))
    return (
        slice(max(rows[0] - _BLUR_RADIUS, 0), rows[-1] + _BLUR_RADIUS + 1),
        slice(max(columns[0] - _BLUR_RADIUS, 0), columns[-1] + _BLUR_RADIUS + 1),
    )


def _solid_area(pixels: np.ndarray) -> int:
    """The area of the 4 × 4 tiles that are wholly true. Noise fills almost none."""
    tiles = pixels[: pixels.shape[0] // 4 * 4, : pixels.shape[1] // 4 * 4]
    for _ in range(2):
        tiles = tiles[::2] & tiles[1::2]
    for _ in range(2):
        tiles = tiles[:, ::2] & tiles[:, 1::2]
    return 16 * int(np.count_nonzero(tiles))


def _fill_holes(pixels: np.ndarray) -> np.ndarray:
    """As ``ndimage.binary_fill_holes``, by one labelling in place of repeated dilation."""
    gaps, _ = ndimage.label(np.pad(~pixels, 1, constant_values=True))
    return gaps[1:-1, 1:-1] != gaps[0, 0]


def _foreground(image: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The pixels that may belong to the cell."""
    measured = (image > 0) & np.isfinite(image)
    if mask is not None:
        return measured & mask
    # Where the background is already cleared, Otsu's threshold would cut into the cell. The
    # authors' own, taken on 256 levels of the 16-bit range, is zero on their image.
    if _solid_area(~measured) >= _LEAST_SOLID_SHARE * image.size or not measured.any():
        return measured
    values = np.where(measured, image, 0).astype(float)
    return values > import_extra("skimage.filters").threshold_otsu(values)


def _largest_object(pixels: np.ndarray) -> np.ndarray:
    box = _box(pixels)
    objects, _ = ndimage.label(pixels[box], _EIGHT_NEIGHBOURS)
    largest = np.zeros(pixels.shape, bool)
    largest[box] = objects == np.bincount(objects[pixels[box]]).argmax()
    return largest


def segment(image: np.ndarray, mask: np.ndarray | None, criteria: Criteria) -> Segmentation | None:
    """Segment a frame of shape (rows, columns). None if it shows no cell with an edge."""
    foreground = _foreground(image, mask)
    if not foreground.any():
        return None
    body = _largest_object(foreground)
    box = _box(body)
    body = body[box]
    cell = _fill_holes(body)
    area = np.count_nonzero(body)
    if area <= criteria.min_area or _solid_area(body) < _LEAST_SOLID_SHARE * area or cell.all():
        return None

    values = np.where(body, image[box], 0).astype(float)
    blurred = ndimage.gaussian_filter(values, _BLUR_SIGMA, radius=_BLUR_RADIUS, mode="nearest")
    cell_mean = float(blurred[body].mean())
    bright = _fill_holes(body & (blurred >= criteria.min_ratio * cell_mean))
    regions, _ = ndimage.label(bright, _EIGHT_NEIGHBOURS)
    large = np.flatnonzero(np.bincount(regions[bright]) > criteria.min_area)

    labels = np.zeros(cell.shape, np.int32)
    foci: list[tuple[float, ...]] = []
    if large.size:
        corner = np.array([box[0].start, box[1].start])
        depth = ndimage.distance_transform_edt(cell)
        for region in large:
            pixels = regions == region
            distance = depth[pixels].min()
            if distance <= criteria.max_edge_distance:
                y, x = np.argwhere(pixels).mean(axis=0) + corner
                intensity = blurred[pixels & body].mean()
                foci.append((pixels.sum(), x, y, intensity, intensity / cell_mean, distance))
                labels[pixels] = len(foci)
    return Segmentation(box, cell, cell_mean, labels, np.reshape(foci, (-1, len(FOCUS_COLUMNS))))
