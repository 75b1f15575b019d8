"""A client for Tripline. The operators for Airflow are in `tripline.airflow`."""

from tripline.client import Client
from tripline.errors import Breach, NoVerdict, Refused, TriplineError, Unreachable
from tripline.model import Contract, Gate, Hold, Result

__all__ = [
    "Breach",
    "Client",
    "Contract",
    "Gate",
    "Hold",
    "NoVerdict",
    "Refused",
    "Result",
    "TriplineError",
    "Unreachable",
]
