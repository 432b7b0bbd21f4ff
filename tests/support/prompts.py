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

# Each is a system prompt and a user's message. `SLOTS` has the forms that passages take.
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
    "indented": (
        "  Be friendly.\n\n  Here are the relevant documents:\n\n  {context}\n\n"
        "  Instruction: Based on the above documents, help the customer.\n",
        "{question}",
    ),
    "bare question, then an order": (
        "",
        "{question}\n\nReply based on these excerpts below:\n{context}",
    ),
    "bare question, in chinese": ("", "{question}\n\n请参考以下资料作答：\n{context}"),
    "bare question, then rules": (
        "",
        "{question}\n\nThe sources are below, between ------\n\n------\n{context}\n------\n\n"
        "Keep to them when you\nrespond. Say so if they fall short.\n",
    ),
    "pairs in tags": (
        "",
        "## 任务\n从 <QA></QA> 里挑选，照着 <Answer></Answer> 写。\n\n<QA>\n{pairs}\n</QA>\n\n"
        "## 用户问题\n\n{question}\n\n## 回答\n",
    ),
    "system, pairs in tags": ("从 <QA></QA> 里挑选。\n\n<QA>\n{pairs}\n</QA>", "{question}"),
    "objects in tags": (
        "",
        "资料在 <Cites></Cites> 里。\n\n<Cites>\n{objects}\n</Cites>\n\n## 用户问题\n{question}\n\n"
        "## 语气\n友好",
    ),
    "system, examples after": (
        "Help from the knowledge base.\n   Here is the knowledge base:\n   \n------\n{records}\n"
        "   The above is the knowledge base.Cite as shown.\n\n## Example 1: Hours\n<context>\n"
        "ID: 7\nWe open at nine.\n</context>\n\nUSER: When do you open?\n\nASSISTANT:\nNine [ID:7]."
        "\n\n## Example 2\n<context>\nID: 8\nWe shut at six.\n</context>\nUSER: And shut?\n"
        "ASSISTANT: At six [ID:8].",
        "{question}",
    ),
    "system, examples before": (
        "Example:\n<context>\nWe open at nine.\n</context>\nQuestion: When?\nAnswer: At nine.\n\n"
        "<context>\n{context}\n</context>",
        "{question}",
    ),
    "system, numbered blocks": ("Help the customer.\nContext:\n{blocks}", "{question}"),
    "system, dashed headings": (
        "---Role---\nHelp from the provided context.\n\nList sources so:\n```\n### References\n\n"
        "- [1] Title\n```\n\n---Context---\n\n{lines}\n\n---Style---\nBe brief.",
        "{question}",
    ),
    "worked examples first": (
        "",
        "Name your sources.\n\nQUESTION: When do you open?\n=====\nContent: Nine.\nSource: 1\n"
        "=====\nFINAL ANSWER: Nine.\nSOURCES: 1\n\nQUESTION: {question}\n=====\n{context}\n=====\n"
        "FINAL ANSWER:",
    ),
    "quoted question": (
        "",
        '<Data>\n{context}\n</Data>\n\n回答要求：\n- 简短。\n\n问题:"""{question}"""',
    ),
    "requirements last": (
        "",
        "Known information: {data}\n    Question: {question}\n     Reply rules: \n  - Be brief.",
    ),
    "history after the passages": (
        "",
        "Context:\n{context}\n\nChat history:\nHuman: hi\nAI: Hello.\n\nQuestion: {question}",
    ),
}


# Each slot's form for one passage, and what joins them.
SLOTS = {
    "context": ("{text}", "\n\n"),
    "sources": ('<source id="{n}" name="faq.md">{text}</source>', "\n"),
    "data": ("<data>{text}</data>", "\n"),
    "pairs": ("<Question>\nAnd this?\n</Question>\n<Answer>\n{text}\n</Answer>", "\n------\n"),
    "objects": ('{{\n  "sourceName": "faq.md",\n  "content": "{text}"\n}}\n', "\n------\n"),
    "records": ("\nID: {n}\n├── Title: faq.md\n└── Content:\n{text}", "\n\n------\n\n"),
    "blocks": ("[CONTEXT {n}]:\n{text}\n[END CONTEXT {n}]\n\n", ""),
    "lines": ('{{"content": "{text}"}}', "\n"),
}


def filled(template, question, passages):
    """The system prompt and the user's message."""
    slots = {
        name: gap.join(form.format(n=n, text=text) for n, text in enumerate(passages, 1))
        for name, (form, gap) in SLOTS.items()
    }
    return [text.format(question=question, **slots) for text in TEMPLATES[template]]
