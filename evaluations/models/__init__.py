from evaluations.models.definitions import Evaluation, EvaluationGroupGrant, EvaluationUserGrant, Simulation
from evaluations.models.results import Case, Grade, Run, RunSettings

__all__ = [
    "Case",
    "Evaluation",
    "EvaluationGroupGrant",
    "EvaluationUserGrant",
    "Grade",
    "Run",
    "RunSettings",
    "Simulation",
]
