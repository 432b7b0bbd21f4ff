"""A shop's questions and answers, all model-written."""

TOPICS = {
    "How long do refunds take?": "Refunds reach your card within 5 business days of inspection.",
    "Do gift vouchers expire?": "Vouchers stay valid for ever, and any balance is carried forward.",
    "Which courier delivers to islands?": "Islands are served by the national post, twice a week.",
    "What does the warranty cover?": "Manufacturing defects are covered for 24 months.",
    "How do I reset my password?": "Choose Forgotten on the login page, then open the link.",
    "Where is your showroom?": "It stands opposite the railway station, above the bakery.",
    "Can I pay by cheque?": "We take cards and transfers, as cheques are slow to clear.",
}
REFUNDS, VOUCHERS, ISLANDS, WARRANTY, PASSWORD, SHOWROOM, CHEQUES = TOPICS


def ask(cache, question, answer, **context):
    """The result of a call whose origin would give this answer, once the cache has learned."""
    result = cache.get_or_compute(question, lambda _: answer, **context)
    cache.flush()
    return result


def chat(*questions, answers=TOPICS):
    """A history of these questions, each with its usual answer, or else "Noted."."""
    return [
        {"role": role, "content": text}
        for question in questions
        for role, text in (("user", question), ("assistant", answers.get(question, "Noted.")))
    ]


def teach_chats(cache, answers=TOPICS):
    """Each question as a first turn, and after most of the others."""
    questions = list(answers)
    for question in questions:
        ask(cache, question, answers[question])
    for step in range(1, len(questions) - 1):
        for place, question in enumerate(questions):
            earlier = chat(questions[place - step], answers=answers)
            ask(cache, question, answers[question], history=earlier)
