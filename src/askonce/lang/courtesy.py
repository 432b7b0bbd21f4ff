"""Greetings, thanks and other politeness around a question."""

import re

from askonce.lang.characters import MOOD_EMOJI

# Most of these are set off by punctuation, which tells "Hello, ..." from "hello world in C".
_OPENERS = (
    r"(?:hi|hello|hey|hiya|howdy|greetings|dear|good (?:morning|afternoon|evening|day))"
    r"(?: (?:there|team|all|everyone|guys|folks|friends?|mate|support(?: team)?|assistant|bot"
    r"|sir|madam|doctor|again))?",
    r"(?:i have |i've got |got |just )?(?:an? |one |another )?(?:(?:quick|small|simple|silly|dumb"
    r"|stupid|noob|newbie|beginner|basic|random|last|more) ){1,2}(?:question|thing|one|q)",
    r"i have a question|question|excuse me|pardon me|by the way|btw|real quick|morning",
    r"(?:sorry|apologies)(?: to (?:bother|trouble|disturb) you| for (?:bothering you|asking)"
    r"| to ask| if this (?:is|has been) (?:obvious|asked before|an? \w+ question))?",
    r"(?:i (?:was|am) |i'm )?(?:just )?(?:wondering|curious|checking|asking)",
    r"(?:just )?out of (?:curiosity|interest)|just to (?:check|confirm)",
    r"if you don't mind(?: me asking)?|if i may(?: ask)?|(?:may|can|could) i ask(?: something)?",
    r"(?:i )?hope (?:you(?:'re| are) (?:doing )?well|you can help(?: me)?|all is well)",
    r"(?:can|could) (?:you|someone|anyone) (?:please )?help(?: me)?(?: out)?",
    r"i need (?:some )?help|when you (?:get|have) a (?:moment|chance)|if possible|if you can",
    r"ok(?:ay)?(?: so)?|alright|so|well|um+|uh+|ugh|erm?|hm+|oh|ah|yo|anyway|actually|also|sir",
    r"please|(?:thanks|thank you)(?: in advance)?",
    r"(?:医生|大夫|老师|客服|老板|师傅)?(?:[你您]们?好|在吗|在不在|在么)[呀啊]?",
    r"(?:大家|各位|早上|上午|中午|下午|晚上)好|哈[喽啰罗]|嗨|喂|嗯+|呃+|额|哎|唉|哦|那个啥?|对了|话说",
    r"亲亲?|各位(?:大[神佬])?|有人吗",
    r"(?:医生|大夫|老师|老板|师傅|掌柜|店家|客服|小姐姐)(?=[,!])",  # before a space, a search term
    r"求助|求教|劳驾|抱歉|帮个忙|帮帮忙|是这样的?|(?:不好意思)?打扰[你您]?了",
    r"我?(?:还?有|想?请教|想?问|想?咨询)一?个小?问题(?:想?(?:请教|问|咨询)(?:一?下)?)?",
    r"我?想?(?:问|咨询|请教)一?下",
)
_BARE_OPENERS = (
    r"(?:please|pls|plz|kindly|um+|uh+|btw|hey so|ok(?:ay)? so) (?!(?:is|vs|or|and|in|me)\b)",
    rf"(?:hi|hey|hello)(?: there)? ?[{MOOD_EMOJI}]* "
    r"(?=(?:how|what|where|when|why|who|can|could|do|is|are|i|my)\b)",
    r"(?:[你您]好|不好意思|打扰(?:一下|了|下))(?=[,!. ]|请|我|麻烦|想)|亲亲(?![的是])",
    r"(?:麻烦|顺便|冒昧|弱弱[的地]?|再)(?=问一?下|请教|咨询)",
    r"我?想?(?:请问|请教|咨询|问)[你您]?(?:一下|下(?=[, 怎如为你我这]))|我?想?请问|我想问(?!题|诊)",
    r"(?:请|麻烦)[你您]?(?=帮|给|告诉|解释|介绍|说明|推荐|列|写|描述|提供|查|问|讲)",
)
_CLOSERS = (
    r"(?:many )?(?:thanks|thank you|thx|ty|tia|ta|cheers)(?: (?:so|very) much| a lot| a bunch)?"
    r"(?: in advance| again| for (?:your|the|any) (?:help|time))?",
    r"(?:kind |best |warm )?regards|best wishes|have a (?:nice|good|great) day|by the way|btw",
    r"please(?: help(?: me)?| advise)?|(?:can|could) you help(?: me)?|let me know|any ideas?|sorry",
    r"(?:much |any help (?:is |would be )?)appreciated",
    r"(?:i )?appreciate (?:it|(?:your|the|any) help)",
    r"if possible|if you (?:don't mind|can|could|would)|just (?:curious|wondering)",
    r"(?:非常|十分|万分|先)?(?:谢谢|多谢|感谢|谢啦|谢了|麻烦|辛苦|拜托)"
    r"(?:[你您]|大家|各位|医生)?[了啦哈啊呀哦]?",
    r"求解答?|求助|求指[教点导]|求大神(?:指点|解答|帮忙)?|在线等|急+|亲|不胜感激|感激不尽",
    r"[请望](?:告知|指教|解答|回复)",
)

_OPENING = re.compile(
    rf"(?:(?:{'|'.join(_OPENERS)})(?:[,:!?.~]+| -|(?<=[\u4e00-\u9fff]) )\s*"
    rf"|(?:{'|'.join(_BARE_OPENERS)})[,:!. ]*)"
)
_CLOSING = re.compile(rf"[,?!.~ ](?<![^\u4e00-\u9fff] ) ?(?:{'|'.join(_CLOSERS)})$")
_BARE_CLOSING = re.compile(r"(?: pls| plz|(?<=[吗呢办])谢谢|(?<![毛花线])呢|[呀啊哦])$")
_LONGEST_CLOSER = 50
_SHORTEST_QUESTION = 4


def _closing(text: str) -> re.Match[str] | None:
    tail = max(len(text) - _LONGEST_CLOSER, 0)
    return _CLOSING.search(text, tail) or _BARE_CLOSING.search(text, max(len(text) - 4, 0))


def without_courtesy(text: str) -> str:
    """A message that is nothing but courtesy is returned whole: "hi" is not "thanks"."""
    rest = text
    while opening := _OPENING.match(rest):
        rest = rest[opening.end() :]
    while closing := _closing(rest):
        rest = rest[: closing.start()].rstrip(",?. ")
    if rest is text or len(rest) < _SHORTEST_QUESTION or _OPENING.fullmatch(rest + ","):
        return text
    return rest
