"""What every method stands on: the input gate, threads, seeds, progress and results."""
