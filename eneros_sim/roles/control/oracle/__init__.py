"""The reference for real-time control: a search over switching, controls and set-points, some steps ahead."""
