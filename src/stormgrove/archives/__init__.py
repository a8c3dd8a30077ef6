"""Downloads from public archives. No other package uses the network."""

from .downloads import Download, Fetched, discard_others, download, still_to_fetch
from .era5 import Era5File
from .model_output import ModelOutput
from .models import MODELS, ModelArchive
from .observation_archives import OBSERVATIONS, Slot, check_request, observation_files
from .web import ArchiveError, utc_now

__all__ = [
    "MODELS",
    "OBSERVATIONS",
    "ArchiveError",
    "Download",
    "Era5File",
    "Fetched",
    "ModelArchive",
    "ModelOutput",
    "Slot",
    "check_request",
    "discard_others",
    "download",
    "observation_files",
    "still_to_fetch",
    "utc_now",
]
