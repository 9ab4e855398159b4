"""The simulator. Start at `schedulers/`, then read `step.py`, and `replica.py`, which runs them."""
