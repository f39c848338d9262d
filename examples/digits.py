"""Map scikit-learn's handwritten digits, and print the commonest digit of each unit."""

import numpy as np
from sklearn.datasets import load_digits
from sparsom import SOM

X, digits = load_digits(return_X_y=True)
som = SOM((14, 20), random_state=0).fit(X)
votes = np.zeros((14 * 20, 10))
np.add.at(votes, (som.labels_, digits), 1)
for row in np.where(votes.any(axis=1), votes.argmax(axis=1).astype(str), ".").reshape(som.shape_):
    print(*row)
print(f"quantization error {som.quantization_error(X):.2f}")
