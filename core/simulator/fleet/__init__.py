"""Several replicas behind a router, of which some may only prefill."""
