"""A small knowledge base, and templates in the shapes that frameworks give theirs."""

REFUNDS = (
    "Refunds reach your card within 5 business days after our warehouse has inspected the parcel. "
    "Write to returns@acme.example for the latest status."
)
SHIPPING = (
    "Standard shipping is handled by a courier, who leaves a note when nobody opens the door. "
    "Islands and remote regions are served by post."
)
WARRANTY = (
    "The warranty covers manufacturing defects for 24 months. Scratches, water damage and worn "
    "batteries are excluded from it."
)
VOUCHERS = (
    "Gift vouchers are sent electronically and never expire. Enter the voucher code at checkout, "
    "where any balance is carried forward."
)
PASSAGES = [REFUNDS, SHIPPING, WARRANTY, VOUCHERS]
QUESTION, REWORDED = "How long do refunds take?", "how long do refunds take"
ANSWER = "Within 5 business days after the warehouse has inspected the parcel."

# Each is a system prompt and a user's message. {sources} is {context} in numbered tags.
TEMPLATES = {
    "rules": (
        "Be brief.",
        "Context information is below.\n-------\n{context}\n-------\nUse only it.\n"
        "Query: {question}\nAnswer: ",
    ),
    "question first": (
        "",
        "Use the retrieved context to answer.\nQuestion: {question} \nContext: {context} \nAnswer:",
    ),
    "no label": (
        "",
        "Use the following context.\n\n{context}\n\nQuestion: {question}\nHelpful Answer:",
    ),
    "orders last": (
        "",
        "### Context\n{context}\n\n### Question\n{question}\n\nAnswer from the context only.",
    ),
    "one line": ("", "Be brief. Context: {context} Question: {question}"),
    "open webui": (
        "",
        "### Task:\nUse the provided context, and cite each <source> tag that has an id "
        '(e.g., <source id="1">).\n\n<context>\n{sources}\n</context>\n\n{question}',
    ),
    "tags first": ("", "<documents>\n{context}\n</documents>\n\n{question}"),
    "elements first": ("", "{sources}\n\n{question}"),
    "older open webui": (
        "",
        "Use the provided context.\n\n<context>\n{sources}\n</context>\n\n"
        "<user_query>\n{question}\n</user_query>\n\n{question}",
    ),
    "system, in tags": (
        "Your knowledge is inside <context></context> tags.\n<context>\n{context}\n</context>",
        "{question}",
    ),
    "system, after a rule": ("Use the following context.\n--------\n{context}", "{question}"),
    "system, no label": ("Use the following retrieved context.\n\n{context}", "{question}"),
    "chinese labels": ("", "请简洁地回答。\n\n已知信息：\n{context}\n\n问题：{question}\n回答："),
    "chinese brackets": (
        "",
        "【指令】请简洁地回答。\n\n【已知信息】{context}\n\n【问题】{question}\n",
    ),
    "chinese tags": (
        "",
        "<指令>请简洁地回答。</指令>\n<已知信息>{context}</已知信息>\n<问题>{question}</问题>\n",
    ),
}


def filled(template, question, passages):
    """The system prompt and the user's message."""
    tagged = (
        f'<source id="{n}" name="faq.md">{text}</source>' for n, text in enumerate(passages, 1)
    )
    slots = {"question": question, "context": "\n\n".join(passages), "sources": "\n".join(tagged)}
    return [text.format(**slots) for text in TEMPLATES[template]]
