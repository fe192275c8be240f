"""A policy for each host, from a function. Loaded only with `PerHost`."""
