"""Every function on tables that nothing was tuned on. Run `python -m bench.sweep --help`."""
