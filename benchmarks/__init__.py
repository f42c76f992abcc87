"""Scripts that time fairjax and compare it with other tools. docs/benchmarks.md says how to run them."""
