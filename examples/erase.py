"""Hide a group that shows in the spread of some vectors, which no linear eraser touches, and keep an unseen task."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import fairjax

rng = np.random.default_rng(0)
groups, factors = rng.integers(2, size=3000), rng.normal(size=(3000, 12))
factors[:, :2] *= np.where(groups, 2.0, 0.5)[:, None]
vectors, task = factors @ rng.normal(size=(12, 12)), factors[:, 2] > 0
vectors = pd.DataFrame(vectors).add_prefix("e")
old, new = slice(2000), slice(2000, None)

eraser = fairjax.FairEncoder(method="erase", points=1, epochs=20).fit(vectors[old], sensitive_features=groups[old])
eraser.set_output(transform="pandas")
scores = {}
for name, x in {"raw": vectors, "erased": eraser.transform(vectors)}.items():
    useful = LogisticRegression().fit(x[old], task[old]).score(x[new], task[new])
    attack = QuadraticDiscriminantAnalysis(reg_param=1e-3).fit(x[old], groups[old]).score(x[new], groups[new])
    scores[name] = useful, attack
    print(f"{name}: the task's accuracy is {useful:.2f}, and the attacker's {attack:.2f}")
