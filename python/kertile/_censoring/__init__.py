"""What fits and metrics both need to know of censored targets."""
