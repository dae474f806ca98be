"""The benchmark driver: data, workloads, worker processes, checks and tables."""
