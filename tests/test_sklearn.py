from sklearn.utils.estimator_checks import parametrize_with_checks
from sparsom import SOM, MinSimilarity, RankSOM, SOMClassifier

ESTIMATORS = [
    SOM(epochs=5),
    SOM((3, 3), epochs=5, algorithm="online", metric="cosine"),
    SOM((3, 3), epochs=2, backend="numpy"),
    SOMClassifier(),
    RankSOM(),
    RankSOM(2, metric="cosine", n_ranks=None, levels=10),
    MinSimilarity(),
    MinSimilarity(normalize="max", n_neighbors=3, levels=4),
]

# KMeans is excused from the same two, as its start depends on the number and order of the rows.
REASON = "the start, the automatic shape and the online order depend on the rows as given"


def expected_failures(estimator):
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)
