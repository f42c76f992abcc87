"""A data owner's job from end to end: sweep, choose a point, save, release. The CLI and the estimator call it."""
