"""How often an asset fails: proportional hazards, with its condition and its alarms as the covariates."""

import numpy as np

from eneros_sim.roles.maintenance.task import Asset

HORIZON_DAYS = 90  # until the next round of maintenance
FAILURES_PER_DAY_AT_ALARM_LEVEL = 0.001
DOUBLING_PERCENT = 15.0
FACTOR_PER_ALARM = 1.25
READING_AFTER_SERVICE = 30.0
HIGHEST_READING = 160.0
_DAYS_BETWEEN_READINGS = 30


def expected_failures(asset: Asset, start_day: int | None = None) -> float:
    """Over the horizon, with a service from `start_day` (counted from 1), or with none.

    rate = 0.001 a day × 2^((reading − 100) / 15) × 1.25^alarms. A reading keeps rising as it has, up to 160. An asset
    cannot fail while it is out, and comes back with no alarms and a steady reading of at most 30. A failure is mended
    to the condition before it, so the rates add up.
    """
    days = np.arange(HORIZON_DAYS)
    rise = max(asset.reading - asset.reading_before, 0) / _DAYS_BETWEEN_READINGS
    reading = np.minimum(asset.reading + rise * days, HIGHEST_READING)
    factor = np.full(HORIZON_DAYS, FACTOR_PER_ALARM**asset.alarms)
    if start_day is not None:
        first, back = start_day - 1, start_day - 1 + asset.service_days
        factor[first:back], factor[back:], reading[back:] = 0.0, 1.0, min(asset.reading, READING_AFTER_SERVICE)
    return float((FAILURES_PER_DAY_AT_ALARM_LEVEL * 2 ** ((reading - 100) / DOUBLING_PERCENT) * factor).sum())


def saving_dollars(asset: Asset, start_day: int) -> float:
    """The failures that a service averts, less its own price."""
    averted = expected_failures(asset) - expected_failures(asset, start_day)
    return asset.failure_cost * averted - asset.service_cost
