import tracemalloc

import numpy as np
import pytest
import tifffile

import jaxmig as jm

COUNTS = [0, 1, 2, 3, 1]


def counts(images, **options):
    return jm.count_foci(images, **options)["foci"].tolist()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cell.tif"


@pytest.mark.parametrize(
    "saving",
    [
        {},
        {"metadata": None},
        {"compression": "lzw"},
        {"byteorder": ">"},
        {"bigtiff": True, "tile": (64, 64)},
        {"ome": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TYX"}},
    ],
)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_tiff_forms(movie, path, saving, dtype):
    tifffile.imwrite(path, movie.astype(dtype), **saving)
    assert counts(path) == COUNTS


def test_frames_appended_one_by_one(movie, path):
    for frame in movie:
        tifffile.imwrite(path, frame, append=True)
    assert counts(path) == COUNTS


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_channel_and_z_are_asked_for(movie, path, compression):
    stack = np.zeros((5, 3, 2, *movie.shape[1:]), np.uint16)
    stack[:, 2, 1] = movie
    tifffile.imwrite(path, stack, imagej=True, compression=compression, metadata={"axes": "TZCYX"})
    with pytest.raises(jm.InputError, match="2 channels; give channel"):
        counts(path)
    with pytest.raises(jm.InputError, match="3 z planes; give z"):
        counts(path, channel=1)
    with pytest.raises(jm.InputError, match="channel must be"):
        counts(path, channel=2, z=0)
    assert counts(path, channel=1, z=2) == COUNTS


def test_slices_are_not_taken_for_time(movie, path):
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(jm.InputError, match="if they are frames, give axes TYX"):
        counts(path)
    assert counts(path, axes="tyx") == COUNTS
    tifffile.imwrite(path, (movie > 0).astype(np.uint8), imagej=True, metadata={"axes": "ZYX"})
    assert counts(movie, mask=path) == COUNTS


def test_unnamed_axes_are_asked_for(movie, path):
    colour = np.stack([0 * movie, movie, 0 * movie], axis=-1)
    for array in (colour, colour[0], np.moveaxis(colour, -1, 0)):
        with pytest.raises(jm.InputError, match="give axes"):
            counts(array)
    assert counts(colour, axes="TYXC", channel=1) == COUNTS
    assert counts(np.moveaxis(movie, 0, -1), axes="YXT") == COUNTS
    assert counts(movie[:, None]) == COUNTS
    tifffile.imwrite(path, colour, photometric="rgb")
    assert counts(path, axes="TYXC", channel=1) == COUNTS


def test_several_positions_are_refused(movie, path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(movie)
        file.write(movie)
    with pytest.raises(jm.InputError, match="2 separate images"):
        counts(path)


@pytest.mark.parametrize(
    "saving",
    [{}, {"metadata": None, "compression": "zlib"}, {"imagej": True, "metadata": {"axes": "TYX"}}],
)
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("log_level", ["WARNING", "CRITICAL"])
def test_a_file_cut_short_is_refused(movie, path, saving, share, log_level, caplog):
    caplog.set_level(log_level, "tifffile")
    tifffile.imwrite(path, movie, **saving)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(jm.InputError, match="cannot read"):
        counts(path)


@pytest.mark.parametrize(
    "images",
    ["absent.tif", None, [], [1, 2], ["a.tif"], np.ones((0, 9, 9)), [np.ones((9, 9)), np.ones(3)]],
)
def test_what_is_no_image_is_refused(images):
    with pytest.raises(jm.InputError):
        counts(images)


def test_memory_does_not_grow_with_the_stack(movie, path):
    peaks = []
    for repeats in (1, 2, 22):
        tifffile.imwrite(path, np.tile(movie, (repeats, 1, 1)))
        tracemalloc.start()
        counts(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.05 * 20 * movie.nbytes
