"""N-1 screens, findings, sensitivities and derived operating data."""
