"""Accuracy against the gap of the worst downstream model on Adult, for fairjax and the tools people use today."""
