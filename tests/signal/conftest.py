import numpy as np
import pytest


@pytest.fixture(scope="session")
def cell_image():
    """Draw a cell of brightness 100 over rows and columns 20 to 139, with rectangular spots."""

    def draw(*spots):
        image = np.zeros((170, 200))
        image[20:140, 20:140] = 100
        for top, left, height, width, brightness in spots:
            image[top : top + height, left : left + width] = brightness
        return image

    return draw


@pytest.fixture(scope="session")
def movie(cell_image):
    """Five uint16 frames with 0, 1, 2, 3 and 1 foci."""
    spots = [(20, left, 16, 16, 300) for left in (30, 65, 100)]
    return np.array([cell_image(*spots[:n]) for n in (0, 1, 2, 3, 1)], np.uint16)
