"""The step simulator: one scheduler loop, and the record that it leaves."""
