"""Benchmarks, the models that they run, and the tools that put their results into the manual.

Every benchmark writes a record (record.py). tables.py formats records, and update_docs.py copies
those in bench/records/ into the pages. docs/performance.md has the method and the commands.
"""
