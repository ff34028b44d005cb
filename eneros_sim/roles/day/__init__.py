"""What the roles that schedule ahead share: unit data, load curves, and AC flows hour by hour."""
