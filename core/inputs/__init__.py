"""What to simulate: the option table, the scenario that it resolves to, and its traffic."""
