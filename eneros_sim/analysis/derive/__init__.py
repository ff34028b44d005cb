"""Operating data that a grid file lacks, found by power flows."""
