"""The numerics of `driftline forecast`: arrays in, arrays out. Start at engine.py."""

from driftline.forecasting.engine import MAX_HORIZON, Engine
from driftline.forecasting.issuing import Trained
from driftline.forecasting.memory import MEMBER_NOTES
from driftline.forecasting.panel import Calendar, Covariates, Expert, Panel
from driftline.forecasting.results import Diagnosis, Forecast, Result, Scores

__all__ = [
    "MAX_HORIZON",
    "MEMBER_NOTES",
    "Calendar",
    "Covariates",
    "Diagnosis",
    "Engine",
    "Expert",
    "Forecast",
    "Panel",
    "Result",
    "Scores",
    "Trained",
]
