# /// script
# dependencies = ["scikit-learn"]
# ///
"""Scores payments for fraud with a model, a whole batch of them at a time."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from nifi_udf import Output, map_udf, resource

FEATURES = "amount", "hour", "distance"


@resource
def model(trees: int = 20):
    """Trained here on made-up payments. A real one would be loaded from a file."""
    payments = np.random.default_rng(0).uniform(0, [1000, 24, 5000], (2000, 3))
    is_fraud = (payments[:, 0] > 600) & ((payments[:, 1] < 6) | (payments[:, 2] > 3000))
    return RandomForestClassifier(trees, max_depth=6, random_state=0).fit(payments, is_fraud)


@map_udf(batch=True, relationships=["review"])
def score(payments: list[dict], model, threshold: float = 0.8):
    """Add each payment's risk of being fraud.

    Args:
        threshold: The risk above which a payment goes to review.
    """
    features = [[payment[name] for name in FEATURES] for payment in payments]
    for payment, risk in zip(payments, model.predict_proba(features)[:, 1].tolist(), strict=True):
        payment["risk"] = risk
        yield Output(payment, relationship="review" if risk > threshold else "success")
