"""Sentences that say nothing about the question: pleasantries and refusals, in lower case."""

import re

_PLEASANTRIES = (
    r"(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening))(?: \w+){0,2}",
    r"sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|alright|got it",
    r"no (?:problem|worries)",
    r"(?:that's |that is |what )?(?:an? )?(?:great|good|excellent|interesting) question",
    r"(?:many )?(?:thanks|thank you)(?: (?:so much )?for [a-z' ]{1,50})?",
    r"(?:i'm |i am |i'd be |we're |we are )?(?:always )?(?:happy|glad|here) to (?:help|assist)"
    r"[a-z' ]{0,30}|i can help(?: you)? with that|let me (?:help|explain)[a-z' ]{0,20}",
    r"(?:i'm |i am |we're |we are )?(?:so |very |really )?(?:sorry|apologies|(?:i|we) apologi[sz]e)"
    r"(?: (?:for|about|to hear)(?: (?:the|any|this|that|your|about)){1,2}(?: \w+)?)?",
    r"(?:i |we )?hope (?:this|that|it) (?:helps|answers|clears|was)[a-z' ]{0,30}",
    r"(?:please |just )?(?:let (?:me|us) know|feel free to|(?:don't|do not) hesitate to)"
    r"[a-z' ]{0,40}(?:anything|questions?|help|assistance|ask|reach out|more|goes)[a-z' ]{0,30}",
    r"(?:if|should) (?:you (?:have|need)|there's|there is) (?:any|more|further|other)[a-z' ]{0,40}"
    r"(?:, ?[a-z' ]{0,30}(?:know|ask|reach out|here|help)[a-z' ]{0,15})?",
    r"is there anything else[a-z' ]{0,40}|anything else",
    r"(?:i|we)(?:'m|'re| am| are) here[a-z ]{0,20}",
    r"have a \w+ day|good luck|(?:best|kind|warm) (?:regards|wishes)|cheers|happy \w+ing",
    r"here(?:'s| is| are) (?:how|what|the steps)(?: to do(?: it)?| you can do(?: it)?| it works)?",
    r"亲亲?|[你您]好[呀啊]?|好的|当然|没问题|收到|(?:这是一?个)?很?好的?问题",
    r"(?:非常|十分)?(?:感谢|谢谢)(?:[你您]的?.{0,10})?|很(?:高兴|乐意)(?:为|帮)[你您].{0,6}",
    r"(?:非常|十分|很)?(?:抱歉|对不起|不好意思)(?:给[你您]带来.{0,6})?|给[你您]带来.{0,4}不便.{0,6}",
    r"希望.{0,12}(?:帮到|帮助|有用|解决).{0,6}|祝[你您]?.{2,10}|请?问?还有(?:什么|其他).{0,12}",
    r"(?:如果?|若)[你您]?还?有(?:任何|其他|其它|更多|别的)?(?:问题|疑问|需要)"
    r"(?:,.{0,8}(?:联系|咨询|告诉|提问|问|找).{0,4})?|(?:欢迎|请)随时(?:联系|咨询|告诉|提问).{0,4}",
)
_PLEASANTRY = re.compile(rf"(?:{'|'.join(_PLEASANTRIES)})(?:\W*$|[,:!] ?| [-–—] )")

_CANNOT = r"(?:can ?not|can't|couldn't|could not|won't|will not|(?:not able|unable) to)"
_REFUSALS = (
    rf"\b(?:i|i'm|we|we're|sorry,)(?: \w+){{0,2}} {_CANNOT}(?: be able to| really)? (?:help|assist"
    r"|answer|provide|find|locate|comply|fulfil|do that|give|share|discuss|determine|say|tell"
    r"|respond|understand|access|offer (?:\w+ )?advice|process (?:that|this|your request))",
    r"\bi(?: \w+)? (?:don't|do not|didn't|did not)(?: \w+)? "
    r"(?:know|understand|have|see|find|catch)",
    r"\bi(?:'m| am)(?: \w+)? (?:not (?:sure|certain|aware|allowed)|unsure|only able)|\bno idea\b",
    r"\bi (?:must|have to) decline|\bi can only (?:help|assist|answer)|\bas an ai\b",
    r"\bwe (?:don't|do not) (?:know|have (?:\w+ ){0,2}(?:information|answer))",
    r"\b(?:context|documents?|text|sources?|knowledge base|passages?|information)(?: \w+){0,2} "
    r"(?:does|do|did)(?: not|n't) (?:contain|mention|provide|include|say|specify|cover|address)",
    r"\b(?:no|not enough|insufficient) (?:\w+ )?"
    r"(?:information|answer|results?|context|documents)\b",
    r"\bnot (?:\w+ ){1,2}in the (?:\w+ )?(?:context|documents?|knowledge base)",
    r"\b(?:outside|beyond|out of) (?:of )?(?:my |the |our )?(?:scope|knowledge|expertise)",
    r"^(?:(?:could|can) you |please )(?:please )?"
    r"(?:clarify|rephrase|be more specific|provide more)",
    r"^(?:something went wrong|an? (?:\w+ )?error (?:has )?occurred|(?:please )?try again later)",
    r"^(?:unknown|n/a|none|null|empty response|not found|not sure|(?:don't|do not) know)\W*$",
    r"我们?.{0,4}(?:无法|不能|没法|没办法|不便|未能)(?:[为给向][你您])?.{0,2}"
    r"(?:回答|提供|帮|协助|解答|找到|确定|理解|满足|处理|给出|讨论|获取)|帮不[了上]",
    r"^(?:暂时?|目前)?(?:无法(?:回答|解答|确定)|不知道|不清楚|未知)|我.{0,3}不太?(?:知道|清楚|确定|了解|明白)",
    r"(?:没有?|未能?|无法)(?:找到|查到|检索到|提及|提到|包含|提供|足够的?)?.{0,3}(?:相关|有关|足够)"
    r".{0,10}(?:信息|内容|资料|答案|文档)|(?:没有?|未)找到答案|根据.{0,12}无法(?:回答|确定)",
    r"超出了?.{0,8}范围|作为一?个?(?:ai|人工智能)|^系统繁忙|^请稍后[再重]试|(?:换个|换一种)(?:说法|问法|方式)",
)
_REFUSAL = re.compile("|".join(_REFUSALS))
_LONGEST_REFUSAL = 700  # in bytes; a longer text goes on to answer after its disclaimer
_MOST_PLEASANTRIES = 4


def without_pleasantries(sentence: str) -> str:
    for _ in range(_MOST_PLEASANTRIES):
        if not (found := _PLEASANTRY.match(sentence[:300].lower())):
            break
        sentence = sentence[found.end() :]
    return sentence


def is_refusal(sentences: list[str]) -> bool:
    """Also what only admits ignorance, asks back or reports an error."""
    return sum(len(sentence.encode()) for sentence in sentences) <= _LONGEST_REFUSAL and any(
        _REFUSAL.search(sentence.lower()) for sentence in sentences[:2]
    )
