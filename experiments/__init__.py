"""The figures of the variational paper and the table of the adversary paper. See docs/papers.md."""
