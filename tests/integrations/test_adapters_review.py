"""`review=` in every framework."""

import pytest
from support.frameworks import FRAMEWORKS

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)

PLAN = 'mail to="ann"\nrefund amount=5 -> first\nrefund amount=first + 1'


@pytest.fixture
def made():
    return []


@pytest.fixture
def hold(framework, made):
    def mail(to: str) -> str:
        """Send a mail."""
        made.append(to)
        return "sent"

    def refund(amount: int) -> int:
        """Pay money back. The framework asks first."""
        made.append(amount)
        return amount

    return lambda review: framework([PLAN], [mail, refund], [refund], review=review).hold()


def test_a_review_is_not_asked_again_after_a_pause(hold, made):
    questions = []
    held = hold(lambda changes: questions.append([each.arguments for each in changes]) or True)
    assert (held.answers[0]["status"], len(held.asked), made) == ("completed", 2, ["ann", 5, 6])
    assert questions == [[{"to": "ann"}, {"amount": 5}], [{"amount": 6}]]


def test_a_refused_review_makes_no_change(hold, made):
    held = hold(lambda _: False)
    assert (held.answers[0]["error"]["code"], held.asked, made) == ("rejected", [], [])
    with pytest.raises(TypeError, match="give a function"):
        hold(True)
