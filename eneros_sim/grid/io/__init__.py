"""File import: MATPOWER cases and pandapower nets become a `Grid`."""
