"""The security level for planned work: the most N-1 risk, in points, with which equipment may be out.

An outage nearly always costs N-1 margin, so it is held to a level and not compared with doing nothing. Both levels are
this benchmark's own choice, below the 10 points of one outage that collapses the grid.
"""

# An operator can redispatch before the release, and so is held to the stricter level.
SWITCHING_N1_POINTS = 5.0
# A service day is studied at its peak with the units shared as usual, since an asset manager cannot redispatch.
SERVICE_N1_POINTS = 8.0
