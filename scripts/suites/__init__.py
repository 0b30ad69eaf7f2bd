"""The suites of scripts/measure. Each has a function `checks`."""
