from evaluations.models.clusters import Cluster
from evaluations.models.definitions import Evaluation, EvaluationGroupGrant, EvaluationUserGrant, Simulation
from evaluations.models.results import Case, Grade, Run, RunSettings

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
