"""Choose a decision threshold for each class to maximise macro F1, which has no gradient."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict, train_test_split

from pgpeopt import PGPE

# Four classes, of which three are rare: the likeliest class is then a poor guide to F1.
X, y = make_classification(
    12_000,
    n_informative=6,
    n_classes=4,
    n_clusters_per_class=1,
    weights=[0.88, 0.06, 0.04],
    class_sep=0.6,
    random_state=0,
)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
# Thresholds are fitted to predictions for rows that the model has not seen.
probabilities = cross_val_predict(model, X_train, y_train, method="predict_proba")


def macro_f1(thresholds: np.ndarray, probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Predict the class that is furthest past its threshold."""
    return f1_score(truth, (probabilities / thresholds).argmax(axis=1), average="macro")


equal = np.full(4, 0.5)
opt = PGPE(x0=equal, bounds=(0.01, 1), max_evals=300, random_state=0)
opt.fit(lambda thresholds: macro_f1(thresholds, probabilities, y_train))

held_out = model.predict_proba(X_test)
print("Thresholds:", opt.best_params_.round(2))
print(f"Held-out macro F1, likeliest class: {macro_f1(equal, held_out, y_test):.3f}")
print(f"Held-out macro F1, tuned: {macro_f1(opt.best_params_, held_out, y_test):.3f}")
