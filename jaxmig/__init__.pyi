from .errors import InputError as InputError
from .loading import load as load
from .tracks import Tracks as Tracks
from .tracks import read_tracks as read_tracks
