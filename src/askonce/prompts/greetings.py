"""Recognises turns that only open a conversation, and so can't change what follows."""

import re

_HELLO = (
    r"(?:hi+|hello+|hey+|hiya|howdy|yo|greetings|(?:good )?(?:morning|afternoon|evening)|good day)"
    r"(?: (?:there|again|team|all|everyone|bot|assistant))?"
    r"|(?:is )?any(?:one|body) (?:there|here)|are you there|how are you(?: doing)?(?: today)?"
    r"|(?:亲|客服)?(?:[你您]们?好|在吗|在不在|在么|有人吗|哈[喽啰罗]|嗨|喂|[早晚]上好|[上中下]午好)[呀啊]?"
    r"|亲亲?"
)
_TODAY = r"(?: (?:with|today|now|this (?:morning|afternoon|evening))){0,2}"
_OFFER = (
    r"(?:and )?(?:how|what) (?:else )?(?:can|may|could) (?:i|we) (?:help|assist|do for|be of \w+)"
    rf"(?: you)?(?: with (?:your )?(?P<topic>\w+(?: \w+)??)(?: needs| questions)?)??{_TODAY}"
    rf"|what (?:brings you here|would you like (?:to know|help)|do you need help){_TODAY}"
    rf"|what's on your mind{_TODAY}"
    r"|(?:i'm|i am|we're) (?:here|happy|glad) to (?:help|assist)(?: you)?"
    r"|(?:nice|good|great) to (?:meet|see|hear from) you|(?:feel free to )?ask me anything"
    r"|i'm (?:doing )?(?:well|great|good|fine)|thanks|thank you"
    r"|(?:thanks|thank you) for (?:asking|reaching out|getting in touch)|welcome(?: back)?"
    r"|(?:welcome to|(?:thanks|thank you) for contacting|i'm|i am|this is) (?!\w+ing\b)"
    r"(?P<name>[\w'-]+(?: [\w'-]+){0,6})|your (?P<role>[\w' -]{0,40})assistant"
    r"|(?:请问|今天)?(?:[你您]?有什么|[你您]?需要什么)(?:问题|事)?我?(?:可以|能够?|需要)?"
    r"(?:帮助?到?[你您]?|为[你您](?:效劳|服务|解答|做)|咨询)的?[吗呢么]?"
    r"|很高兴(?:见到[你您]|为[你您]服务)|我?在的?[呢哦]?|请讲|请说|欢迎光临"
    r"|(?:欢迎(?:来到|光临|咨询|使用)|我是|这里是)(?P<chinese_name>\w+)"
)
_GREETING = re.compile(_HELLO)
_WELCOME = re.compile(f"{_HELLO}|{_OFFER}")
_PHRASE = re.compile(r"\w[\w' -]*")
# What an assistant calls itself, besides the words of its instructions.
_TITLES = re.compile(
    r"\b(?:an?|the|your|our|from|at|of|virtual|ai|support|customer|service|assistant|banking)\b"
    r"|'s|[你您]?的|智能|在线|客服|助手"
)
_LONGEST = 300


def is_greeting(text: str) -> bool:
    """Whether a user's turn says hello and nothing else."""
    return len(text) <= _LONGEST and all(map(_GREETING.fullmatch, _phrases(text) or [""]))


def is_welcome(text: str, instructions: str) -> bool:
    """Whether an assistant's turn only greets, names itself and offers help.

    Each name in it must come from the instructions, so a turn that knows the customer is kept.
    """
    if len(text) > _LONGEST:
        return False
    known = instructions.lower()
    for phrase in _phrases(text):
        if (found := _WELCOME.fullmatch(phrase)) is None:
            return False
        names = " ".join(filter(None, found.groups()))
        if not all(word in known for word in _TITLES.sub(" ", names).split()):
            return False
    return True


def _phrases(text: str) -> list[str]:
    return [phrase.strip(" -") for phrase in _PHRASE.findall(text.lower().replace("’", "'"))]
