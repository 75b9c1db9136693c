"""The flow, scorecard and simulations that are played."""

from typing import Any

TURNS = 4
CALLS_PER_CASE = 2 * TURNS + 1
IN_FLIGHT = 100
SIMULATIONS = 100
CRITERIA = ["Clarity", "Tone", "Efficiency", "Next steps", "Empathy"]
TOPICS = ["Returns", "Refunds", "Delivery", "Damaged orders", "Warranty", "Payments", "Gift cards", "Accounts"]


def suite(mark: str) -> dict[str, Any]:
    options = [{"name": "Good", "value": 100}, {"name": "Fair", "value": 50}, {"name": "Poor", "value": 0}]
    criteria = [{"name": name, "description": f"Rate the {name.lower()}.", "options": options} for name in CRITERIA]
    text = "{}: an order can go back within 30 days, and a refund reaches the original card in 3 to 5 working days. "
    simulations = [
        {
            "title": f"Damaged order {number}",
            "follow_up": f"Order A-{number} arrived damaged. Ask for a refund, and then how it works.",
            "max_turns": TURNS,
            "checks": [{"contains": "30-day"}],
        }
        for number in range(SIMULATIONS)
    ]
    return {
        "format": 1,
        "flow": {
            "name": "Shop",
            "instructions": "You answer for a kitchenware shop. Be brief and kind, and keep to the help centre.",
            "guidance": [{"text": "Never promise a date."}, {"text": "Ask for the order number before acting."}],
            "articles": [{"title": topic, "body": text.format(topic) * 4} for topic in TOPICS],
            "teams": ["Billing", "Support"],
        },
        "scorecards": [{"name": "Standard", "pass_mark": 70, "criteria": criteria}],
        "evaluations": [
            {"name": "Workload", "scorecard": "Standard", "simulations": simulations},
            {"name": "Small", "simulations": [{"says": [mark], "checks": [{"contains": "30-day"}]}]},
        ],
    }
