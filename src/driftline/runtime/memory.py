"""How much memory a model takes, known before it is built, and how much a job may take."""

from driftline._base.errors import InputError
from driftline._base.machine import memory_bytes
from driftline.cores.experts.covariance import variance_at
from driftline.jit.lanes import WIDTH

_REMEDY = (
    "Use fewer keys or features, raise `max_memory`, or spread the keys over a cluster with `scheduler`."
)


def model_bytes(features: int, outputs: int, delay: int) -> int:
    """About the size of a stream whose core has filters: a covariance, weights and a scaler, and tickets."""
    filters = outputs * (variance_at(features) + features) + features
    return 8 * (WIDTH * filters + delay * (features + outputs * 2 * (WIDTH + 1)))


def check_memory(needed: int, allowed_gb: float | None, what: str, remedy: str = _REMEDY) -> None:
    """Refuse to take `needed` bytes if that is more than allowed: by default, half of the machine."""
    if allowed_gb is None:
        if needed < 1e8:
            return
        allowed_gb = memory_bytes() / 2e9
    if needed > allowed_gb * 1e9:
        raise InputError(
            f"{what} would need {needed / 1e9:.3g} GB, and the limit is {allowed_gb:.3g} GB. {remedy}"
        )
