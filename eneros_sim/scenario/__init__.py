"""Scenario files, events, series and suites."""
