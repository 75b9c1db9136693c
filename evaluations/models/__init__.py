from evaluations.models.clusters import Cluster
from evaluations.models.definitions import Evaluation, EvaluationGroupGrant, EvaluationUserGrant, Simulation
from evaluations.models.frozen import RunSettings
from evaluations.models.results import Case, Grade, Run

__all__ = [
    "Case",
    "Cluster",
    "Evaluation",
    "EvaluationGroupGrant",
    "EvaluationUserGrant",
    "Grade",
    "Run",
    "RunSettings",
    "Simulation",
]
