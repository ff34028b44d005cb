"""The actions of the roles that schedule ahead. They leave the present grid as it is, and their roles judge them."""

from typing import Annotated, Literal

from pydantic import Field

from eneros_sim.safety.actions import Action

# Python will not even print an integer of any length.
_Whole = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]


class UnitBlock(Action):
    """Run a unit from `from_hour` until `to_hour` (0 to 24), with `p_mw` as its base point."""

    type: Literal["UnitBlock"] = "UnitBlock"
    generator: str
    from_hour: _Whole
    to_hour: _Whole
    p_mw: float


class OfferStep(Action):
    """One step of a supply curve: sell up to `up_to_mw` in all, where the price per MWh is at least `price`."""

    type: Literal["OfferStep"] = "OfferStep"
    up_to_mw: float
    price: float


class ServiceOrder(Action):
    """Take a line, transformer or unit out for its service, from `start_day` (counted from 1)."""

    type: Literal["ServiceOrder"] = "ServiceOrder"
    asset: str
    start_day: _Whole
