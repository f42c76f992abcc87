"""The Flax modules that the methods are built from. Internal."""
