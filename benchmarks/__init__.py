"""pdec's benchmarks, which print Markdown tables and save JSON in results/.

`python -m benchmarks` measures speed. The studies of accuracy and robustness each run as `python -m benchmarks.NAME`.
"""
