"""`batchlab live`: one simulated server in slowed real time, for phones and for real clients."""
