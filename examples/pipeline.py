"""Choose a pipeline's model and that model's settings in one search."""

from scipy.stats import loguniform, randint
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pgpeopt import PGPESearchCV

X_train, X_test, y_train, y_test = train_test_split(
    *load_digits(return_X_y=True), train_size=600, random_state=0
)
pipeline = Pipeline([("reduce", PCA(10)), ("model", DecisionTreeClassifier(random_state=0))])

# As in RandomizedSearchCV, each dict is a branch: a setting applies only to the model beside it.
shared = {"reduce__n_components": randint(2, 50)}
branches = [
    {**shared, "model": [SVC()], "model__C": loguniform(0.01, 1000), "model__gamma": loguniform(1e-5, 0.1)},
    {**shared, "model": [KNeighborsClassifier()], "model__n_neighbors": randint(1, 30)},
    {**shared, "model": [DecisionTreeClassifier(random_state=0)], "model__min_samples_leaf": randint(1, 20)},
]
search = PGPESearchCV(pipeline, branches, n_iter=40, cv=3, random_state=0).fit(X_train, y_train)

print("Chosen:", search.best_params_)
print(f"Held-out accuracy, first guess: {pipeline.fit(X_train, y_train).score(X_test, y_test):.3f}")
print(f"Held-out accuracy, tuned: {search.score(X_test, y_test):.3f}")
