"""Registry JSON, workload readers and exports."""
