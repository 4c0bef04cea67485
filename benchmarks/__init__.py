"""Times opframe beside other libraries and the memory floor. See docs/benchmark.md."""
