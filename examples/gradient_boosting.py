"""Tune gradient boosting to tell odd digits from even ones, and draw the search. Needs the plot extra."""

from scipy.stats import loguniform, randint, uniform
from sklearn.datasets import load_digits
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

from pgpeopt import PGPESearchCV, plot

X, digits = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, digits % 2, train_size=500, random_state=0)
model = GradientBoostingClassifier(n_estimators=40, random_state=0)
space = {
    "learning_rate": loguniform(0.01, 1),
    "max_depth": randint(1, 7),
    "min_samples_leaf": randint(1, 60),
    "subsample": uniform(0.3, 0.7),
    "max_features": uniform(0.05, 0.45),
}
search = PGPESearchCV(model, space, n_iter=25, cv=3, random_state=0).fit(X_train, y_train)

print("Settings:", search.best_params_)
print(f"Held-out accuracy, defaults: {model.fit(X_train, y_train).score(X_test, y_test):.3f}")
print(f"Held-out accuracy, tuned: {search.score(X_test, y_test):.3f}")
plot.parameters(search).figure.savefig("gradient_boosting.png")
print("Wrote gradient_boosting.png")
