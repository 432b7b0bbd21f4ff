// The reasons that concern earlier turns: each in the gateway's own English, then in Chinese.

export const CONTEXT_TEXTS = {
  "why.shown": [
    "Other chats have shown that such earlier turns don't change the answer.",
    "其他对话已经证明，这类历史消息不影响答案。",
  ],
  "why.condition": [
    "An earlier turn states a condition or gives an order.",
    "之前的消息提出了条件或要求。",
  ],
  "why.ownCondition": [
    "The new question states a condition or gives an order.",
    "新问题提出了条件或要求。",
  ],
  "why.blamed": [
    "Answers have changed after earlier turns like one of these.",
    "出现过类似的历史消息之后，答案曾经发生变化。",
  ],
  "why.unproven": [
    "An earlier turn is of a kind that has not yet proved harmless.",
    "之前有一条消息，还不能证明它不影响答案。",
  ],
  "why.repeated": [
    "This chat has already had that topic, or a close one.",
    "这段对话已经谈过这个主题或相近的主题。",
  ],
  "why.depends": [
    "The answer to such questions has depended on earlier turns.",
    "这类问题的答案曾经随历史消息而变。",
  ],
  "why.notAlone": [
    "No answer has yet shown that this question stands alone.",
    "还没有答案能证明这个问题与上文无关。",
  ],
  "why.followUp": [
    "It follows up on a turn that other chats have not had.",
    "这是一个追问，而其他对话没有出现过它的上文。",
  ],
  "why.trial": [
    "Hits across chats start once enough of them would have been right.",
    "验证正确的次数足够之后，才会开始跨对话命中。",
  ],
  "why.loading": [
    "Earlier turns must be the same until the encoder has loaded.",
    "编码模型加载完成之前，历史消息必须完全相同。",
  ],
  "why.long": [
    "The earlier turns are too long to tell what they ask for.",
    "历史消息太长，无法判断其中的要求。",
  ],
  "why.noEvidence": [
    "Its request had other passages, earlier turns or ignored text than this one, and no answer has yet shown that they don't matter.",
    "缓存答案的请求带有不同的段落、历史消息或被忽略的文本，还没有答案能证明它们没有影响。",
  ],
  "why.names": [
    "The answer names or cites something that only its own request had.",
    "缓存答案提到或引用了只有它自己的请求才有的内容。",
  ],
  "why.owes": [
    "The answer may owe some words to what only its own request had.",
    "缓存答案的部分措辞可能来自只有它自己的请求才有的内容。",
  ],
  "why.newItem": [
    "It has a passage or a greeting with which this answer has not been given.",
    "请求中有一个段落或问候语，模型还没有在带着它时给出过这个答案。",
  ],
};
