"""The PyTorch baselines: one definition of each model, and the forms in which it is trained."""
