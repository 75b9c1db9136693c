from reviews.answers import answer_grade
from reviews.blind import answer_blind, draw_sample, questions_of


def judged(case, kind="criterion"):
    return case.grades.filter(kind=kind, rated_by=None).first()


def last_word(case):
    return case.title.split()[-1]


def answer_all(reviewer, run):
    """The opening's last word is what the reviewer makes of the criterion."""
    for case in run.cases.all():
        answer_grade(reviewer, judged(case), last_word(case))


def answer_all_blind(reviewer, flow):
    for draw in draw_sample(reviewer, flow, 100):
        asked = {item.grade.definition_hash: item.scale.criterion for item in questions_of(draw.case)}
        answer_blind(reviewer, draw, {name: last_word(draw.case) if it else "pass" for name, it in asked.items()})
