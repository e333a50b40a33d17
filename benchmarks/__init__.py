"""pdec's benchmarks. Each runs as `python -m benchmarks.NAME`, prints Markdown tables and saves JSON in results/."""
