"""Tells the requests that may be cached only exactly, only briefly, or not at all."""

from askonce.admission.patterns import Patterns, utf8

# Where an order starts. "Never repeat this text" and "we translate documents" give none.
_ORDER = (
    r"(?:^|[.!?:;,\n*>\"-]|\b(?:please|pls|kindly|and|then|just|only|always|now|help me"
    r"|(?:can|could|would|will) (?:you|u)|you (?:to|will|must|should)|(?:task|job|role) is to))\s*"
)
_ZH_ORDER = r"(?:^|[\s,，。:：;；!！?？]|请你?|請|[帮幫给給]我|帮忙|麻烦|负责|任务是|需要)"
_TEXT = (
    r"(?:text|sentences?|paragraphs?|passage|phrase|words?|string|essay|draft|messages?|input"
    r"|e-?mail|review|tweet|comment)\b"
)
_GIVEN = (
    r"(?:(?:this|these|it)\s*[:：\n]|the following|the (?:text )?(?:below|above)|what(?:ever)? "
    rf"(?:i|the user)|everything (?:i|the user)|(?:this|these|my|each|every|the given) {_TEXT}"
    r"|the (?:text|sentence|input)\b|(?:the )?user'?s? (?:text|input|sentence))"
)
_ZH_GIVEN = (
    r"(?:这|這|以下|下面|下列|上面|上述|用户[的输]|输入的).{0,6}(?:话|話|句|段|文|字|词|内容)"
)
_LANGUAGE = (
    r"(?:english|spanish|french|german|italian|portuguese|dutch|russian|chinese|mandarin|japanese"
    r"|korean|arabic|hindi|latin)\b"
)

_ABOUT_THE_TEXT = Patterns(
    rf"{_ORDER}(?:translate|transliterate|proof-?read|re-?write|rephrase|reword|paraphrase"
    r"|spell-?check|copy-?edit|capitali[sz]e|punctuate|transcribe|romani[sz]e)\b",
    rf"{_ORDER}spell (?:[^c]|c[^h]|ch[^e])",  # but not "spell check is broken"
    r"^\W*(?:summari[sz]e|tl;?dr|correct|fix|repeat|reverse|(?:upper|lower)case|word count)"
    r"(?: this| it)?\s*[:：]",
    rf"{_ORDER}(?:make|put|turn) (?:this|it|the following)\b[^.?!:：]{{1,40}}[:：]",
    rf"^\W*(?:what(?:'?s| is)|say|how (?:do (?:you|i)|to) write) .{{1,80}} in {_LANGUAGE}\W*$",
    rf"^\W*(?:what(?:'?s| is) the )?{_LANGUAGE}(?: word)? for \S",
    r"\bthe (?:word|term|phrase|verb|noun) \S+(?: \S+)? (?:means?|come from|in a sentence)\b",
    r"\b(?:(?:meaning|origin|etymology|definition) of|define|how long is) the (?:word|phrase) \S",
    r"\b(?:use \S+(?: \S+)? in a sentence|spel(?:led|t) backwards?|sentiment of\s*[:：]"
    r"|is this (?:sentence |phrase )?(?:correct|right|grammatical)(?: english\b|\s*[:：]))",
    rf"{_ORDER}(?:summari[sz]e|shorten|simplify|polish|edit|correct|fix|improve|repeat|echo|reverse"
    rf"|classify|label|tokeni[sz]e|encode|decode|hash|format|convert|count|rate|grade) {_GIVEN}",
    rf"{_ORDER}(?:fix|correct|check|improve) (?:\w+ ){{0,3}}(?:grammar|spelling|typos|punctuation)",
    rf"{_ORDER}(?:repeat after me|repeat back|say exactly|base64[ -]?(?:en|de)code)\b",
    rf"{_ORDER}(?:classify|analy[sz]e|detect|identify) the (?:sentiment|tone|language) of",
    r"\b(?:you are|you're|act as|acting as) an? (?:[\w-]+ ){0,4}(?:translator|proof-?reader"
    r"|copy ?editor|(?:grammar|spell(?:ing)?) (?:checker|corrector)|paraphraser"
    r"|(?:translation|proofreading|rewriting) (?:engine|assistant|tool|bot|model))\b",
    r"\byou (?:translate|proofread|rewrite|rephrase|paraphrase) \w",
    r"\bhow (?:do (?:you|i)|to|would you) (?:say\b.{1,80}\bin \w|spell\b|pronounce\b)",
    r"\b(?:how many|count(?: the)?(?: number of)?) (?:letters|characters|chars|words|vowels"
    r"|consonants|syllables|spaces|commas|[a-z]'?s) (?:are |is )?(?:there )?in\b",
    r"\bhow many (?:letters|consonants) does \S+ have\b",
    r"^(?:say|(?:reply|respond) with) \S|^说.{1,4}$",
    r"\b(?:grammatically (?:in)?correct|spel(?:led|t) (?:correctly|right|wrong)|anagrams? of)\b",
    r"\b(?:to|in|into) (?:upper|lower|title) ?case\s*[:：]",
    rf"{_ZH_ORDER}(?:翻[译譯]|润色|潤色|改[写寫]|校[对對]"
    r"|纠错|扩写|缩写|复述)(?:[^软器机官员公专服费功证资的是多]|$)",
    r"(?:翻[译譯]|[译譯]|改[写寫])(?:成|为|為|一下)|(?:润色|潤色|校[对對])一下|[中英汉日][译譯][中英汉日]",
    r"你是.{0,16}(?:翻[译譯]|校[对對]|润色)(?:[员員官家器]|助手|专家|引擎|[。,，]|$)",
    rf"{_ZH_ORDER}(?:总结|概括|重复|修改|纠正|检查|统计|分类|翻[译譯]|润色|改写).{{0,3}}{_ZH_GIVEN}",
    r"[错錯][别別]字|写对了吗|[语語]病|(?:有|共)(?:几|幾|多少)[个個]?(?:字|汉字|单词)(?:[^节段符]|$)|有[几幾][画畫]",
    r"(?:[标注加]上?|的)拼音|(?:[英日韩法德俄][语文]|中文)(?:怎么|如何)[说写讲]|繁体字?怎么写",
    r"[这這][句段][话話].{0,8}(?:通顺|改|对吗|什么意思)|改.{0,3}[这這][句段]|造个?句|倒过来[写念读]"
    r"|[转换][成为][繁简]体|^(?:总结|概括|纠正)(?:一下)?[:：]|^.(?:这个)?字怎[么麼][写读念寫讀]"
    r"|的[英日韩法德俄][语文](?:是什么|是啥|[?？]?$)",
)

_CURRENCY = r"(?:usd|eur|gbp|jpy|cny|rmb|inr|cad|aud|chf|hkd|btc|dollars?|euros?|yen|yuan|rupees?)"
_ZH_CURRENCY = r"(?:美[元金]|欧元|日元|英镑|港[币元]|人民币|韩元|泰铢|比特币)"

_OF_THE_MOMENT = Patterns(
    r"\b(?:today|tonight|tomorrow|yesterday|latest|newest|currently|right now|just now"
    r"|at (?:the|this) moment|at present|as of now|most recent|upcoming|trending)(?:'?s)?\b",
    r"\b(?:what|who|where|which|how (?:much|many)|is|are)\b[^.?!,]{2,}\bnow\b",
    r"\b(?:this|next|last|coming) (?:morning|afternoon|evening|night|week(?:end)?|month|quarter"
    r"|year|season|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b",
    r"\bcurrent (?:\w+ )?(?:time|date|year|prices?|rates?|status|version|president|prime minister"
    r"|ceo|news|events|temperature|score|value|balance|offers?|champion|population|conditions)\b",
    r"\bwhat(?:'?s| is) the (?:time|date)(?: in\b|\s*[?.]|\s*$)",
    r"\bwhat (?:time|day|date|year) is it\b",
    r"\b(?:how (?:hot|cold|warm) is it|(?:temperature|forecast) (?:in|for) \w+(?: \w+)?\W*$"
    r"|how(?:'s| is) (?:the )?traffic|who(?:'s| is) (?:winning|the current)|these days"
    r"|what(?:'?s| is) (?:happening|going on) in|recent (?:updates|developments|events))",
    r"\bis (?:the |my |your )?(?:[\w.]+ ){1,2}(?:down|on time|delayed|still open)\W*$",
    r"\b(?:stocks? (?:at|doing|worth)|(?:s&p(?: 500)?|nasdaq|dow|ftse) (?:at|doing|closed?))\W*$",
    r"\b(?:days|weeks|hours|how long) (?:left )?(?:until|till) \w",
    r"\b(?:weather|air quality|pollen count|traffic (?:on|like|conditions)|headlines"
    r"|(?:breaking|the|any|recent) news|live scores?|what(?:'?s| is) the score|flight status"
    r"|in stock|temperature outside|(?:is it|will it) (?:going to )?(?:rain|snow)(?:ing)?)\b",
    r"\b(?:(?:stock|share|gold|silver|oil|gas|bitcoin|btc|eth|ethereum|crypto) (?:prices?|quotes?)"
    r"|price of (?:gold|silver|oil|bitcoin|btc|ethereum|[\w ]{1,20} (?:stock|shares))"
    r"|market cap|trading at|how much is (?:a |one )?bitcoin)\b",
    r"\bwhat(?:'?s| is| are) (?:the|your) (?:\w+ ){0,3}exchange rates?\b",
    rf"(?:\b|\d){_CURRENCY}(?: (?:to|in|into) |/){_CURRENCY}\b",
    rf"(?:how many {_CURRENCY} (?:is|are|in|for)|[$€£¥][\d,.]+ (?:in|to) {_CURRENCY})\b",
    # Chinese has no spaces, so the character before must not claim the first: 出现在, 项目前期.
    r"[今明昨]天|[今明昨][日晚早年]|今儿|去年|此刻|刚刚|[这這][两几]天|[当當]前(?:[^目页用行分]|$)|最新|近期"
    r"|(?:^|[^提之以])[前后後]天|(?:^|[^出体发表实提])[现現]在|(?:^|[^项科题节])目前|[实實][时時]"
    r"|最近(?:[^的]|$|的.{0,3}(?:新|消息|活动|动态|政策|情况|变化|订单|记录|账单|交易|比赛|电影))"
    r"|(?:^|[^日成版线以])(?:本|[这這上下][个個]?)(?:周|週|星期|礼拜|月|季度)",
    r"^.{0,4}(?:多少度|星期几|[下有][雨雪]吗|堵车吗)[?？]?$|外面[冷热]|[涨跌]了[吗没]|晚点了吗|还有票"
    r"|(?:上证|深证|恒生|纳斯达克)指数|(?:黄金|比特币|金子)(?:多少钱|一克)|[还還]有[几幾多]少?天",
    r"天[气氣]|[气氣][温溫]|空气质量|[会在]下[雨雪]|路[况況]|股[价價]|[金油币][价價]|[汇匯]率|行情|大[盘盤]|市值"
    r"|比分|新[闻聞]|[热熱]搜|航班动态|有[货貨][吗嗎]|几点了|幾點了|(?:黄金|比特币|股票)的?价格",
    rf"{_ZH_CURRENCY}.{{0,6}}[换兑等合是].{{0,5}}{_ZH_CURRENCY}",
)

_MAKE = (
    r"(?:generate|create|make(?: up)?|give|suggest|pick|choose|invent|come up with|produce|write)"
)
_SECRET = (
    r"(?:pass(?:word|phrase|code)|pin|uuid|guid|nonce|otp|salt|seed phrase|token"
    r"|(?:api|secret|private|encryption|ssh) key|secret)s?"
)
_ENDS = r"(?:\s*(?:[.,!?:;(]|$)| (?:for|with|of|that|which|please|pls|using|containing|to|and|i)\b)"
_ZH_SECRET = r"(?:密[码碼]|口令|[密秘][钥鑰]|uuid|验证码|令牌)(?:[^学的框锁本箱管重找策规]|$)"

_SOMETHING_NEW = Patterns(
    rf"{_ORDER}{_MAKE} (?:me |us )?(?:an?|one|some|another|new|two|three|five|ten|\d+) "
    rf"(?:[\w-]+,? ){{0,4}}{_SECRET}{_ENDS}",
    rf"{_ORDER}generate (?:[\w-]+ ){{0,3}}{_SECRET}{_ENDS}",
    rf"\bi (?:need|want) an? (?:\w+ )?(?:strong|secure|random) {_SECRET}{_ENDS}",
    rf"{_ORDER}(?:{_MAKE}|tell|name|say|show|select|draw) (?:me |us )?(?:\w+ ){{0,2}}"
    r"random (?:[^fa]|f[^o]|fo[^r]|a[^c])",  # but not a random forest, or random access
    rf"{_ORDER}(?:randomly (?:{_MAKE}|select|assign|draw|sort|order|split|pair)\b|surprise me"
    r"|shuffle (?:the|these|this|my)\b|random \w+(?:\s*[.!?]?$| (?:between |from )?\d))",
    rf"{_ORDER}(?:{_MAKE}|tell) (?:me )?(?:a number (?:between|from)|(?:\w+ )?lottery numbers)",
    rf"\bheads or tails\W*$|\bmake (?:one|it) up\b|^\W*(?:new|another) (?:uuid|guid)\b"
    rf"|\bwhat(?:'?s| is) a (?:good )?random {_SECRET}\W*$",
    rf"{_ORDER}(?:pick|choose|select|draw) [^.?!]{{1,60}}\b(?:at random|randomly)\b",
    rf"{_ORDER}(?:(?:roll|throw) (?:\w+ ){{0,3}}(?:die|dice|\d*d\d+)|(?:flip|toss) (?:\w+ ){{1,2}}"
    r"coins?|draw a (?:tarot )?card)\b",
    rf"{_ORDER}(?:pick|choose|think of) a (?:number|card)(?:\s*(?:[.,!?]|$)| (?:for me|please|\d))",
    rf"{_ORDER}(?:tell|give|show|write|generate|suggest|try) (?:me |us )?(?:another|one more"
    r"|a different one|something (?:else|different|new))\b",
    r"^\W*(?:(?:ok|okay|now|and|please)\W+)?(?:(?:another|one more)(?: \w+)?|a different one|more"
    r"|(?:try |do it |roll )?again|regenerate|something else|next one|(?:got )?any others"
    r"|can i (?:have|get|hear) (?:another(?: one| joke)?|one more))(?:\W+please)?\W*$",
    rf"{_ZH_ORDER}(?:[随隨][机機便](?:生成|[选選抽给給来來说挑出取])"
    rf"|(?:生成|想|编|来|起|设计|創建|创建|给我).{{0,16}}(?:{_ZH_SECRET}|[随隨][机機][数數字的]))",
    rf"{_ZH_ORDER}(?:[掷擲扔摇搖抛拋投丢].{{0,4}}(?:骰子|色子|硬[币幣])|抽.{{0,2}}(?:签|塔罗))",
    r"\d.{0,4}[选挑说]一?个数|机选.{0,2}注|^(?:下一个|还有别的吗|还有吗)[吧呢?？。!！]?$",
    r"(?:^|[\s,，。]|请|那)(?:再(?:[来來讲講写寫说說]|给我|生成)一?[个個首条條次段篇]|[换換]一?[个個首批条]"
    r"(?:[吧呗啊。!！]|笑话|$)|重新生成)",
)
# "How do I generate a password?" and "我想改密码" ask for instructions or help, which keep.
_ASKS_HOW = Patterns(
    r"^\W*(?:how|why|where|when)\b",
    r"^.{0,40}(?:怎[么麼样樣]|如何|为什么|為什麼|哪[里裡儿])",
    r"^.{0,8}想.{0,6}(?:改|重置|找回|设置|查|换|问|知道)",
    r"^.{0,20}(?:收不到|没收到|失败|报错|重置密码|要多久|要收费)",
)


def is_about_the_text(text: str) -> bool:
    """Whether the wording itself is the subject, so that no other wording can stand in for it."""
    return _ABOUT_THE_TEXT.occur_in(utf8(text))


def depends_on_the_moment(text: str) -> bool:
    """Whether the answer changes with the clock or with a live figure."""
    return _OF_THE_MOMENT.occur_in(utf8(text))


def wants_something_new(text: str) -> bool:
    """Whether the request is for something random, secret, or other than last time."""
    data = utf8(text)
    return _SOMETHING_NEW.occur_in(data) and not _ASKS_HOW.occur_in(data)
